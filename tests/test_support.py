import pytest

import support


def test_only_the_shared_folder_may_be_missing_in_ci(monkeypatch, tmp_path):
    monkeypatch.setenv("CI", "true")
    monkeypatch.setattr(support, "SHARED", tmp_path / "shared")
    with pytest.raises(pytest.skip.Exception, match=r"\.\./shared"):
        support.shared("data")
    with pytest.raises(pytest.fail.Exception, match="needs a browser"):
        support.require(False, "needs a browser")
    support.SHARED.mkdir()
    assert support.shared("data") == tmp_path / "shared/data"
