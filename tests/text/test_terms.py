from compactdiff.text.terms import terms, word_parts


def test_the_forms_of_a_word_give_one_term():
    assert terms("She painted it") == terms("painting") == terms("the paints")


def test_a_name_gives_its_parts():
    assert terms("getUserById HTTPServer retry_limit") == terms("get user id http server retry limit")


def test_chinese_gives_pairs_that_do_not_cross_grammar():
    assert terms("我的数据库坏了") == ["数据", "据库", "库坏"]
    assert terms("猫") == ["猫"]


def test_encoded_data_gives_nothing():
    assert terms("aB3" * 40) == []


def test_an_acronym_stays_whole_also_in_the_plural():
    assert word_parts("parseHTTPDate2 allURLs") == ["parse", "http", "date", "2", "all", "urls"]
