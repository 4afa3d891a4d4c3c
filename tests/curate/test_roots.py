import pytest
from code_samples import write_files

from compactdiff import InputError
from compactdiff.curate.tool import Roots


@pytest.fixture
def top(tmp_path):
    files = {"project/src/a.py": "a", "data/b.csv": "b", "project-private/c.txt": "c"}
    return write_files(tmp_path.resolve(), files)


def test_relative_paths_are_tried_in_each_root(top):
    roots = Roots([top / "project", top / "data"])
    assert (
        roots.resolve("src/a.py")
        == roots.resolve(top / "project/src/../src/a.py")
        == top / "project/src/a.py"
    )
    assert roots.resolve("b.csv") == top / "data/b.csv"
    assert roots.resolve(".") == top / "project"


@pytest.mark.parametrize("path", ["..", "../data/b.csv", "../project-private/c.txt", "src/../../missing"])
def test_paths_outside_are_refused_whether_or_not_they_exist(top, path):
    for spelling in (path, top / "project" / path):
        with pytest.raises(InputError, match="outside the folders"):
            Roots(top / "project").resolve(spelling)


def test_links_count_by_where_they_lead(top):
    project = top / "project"
    (project / "file").symlink_to(top / "data/b.csv")
    (project / "folder").symlink_to(top / "data")
    (project / "inner").symlink_to(project / "src")
    (top / "alias").symlink_to(project)
    roots = Roots(str(top / "alias"))
    assert roots.resolve("inner/a.py") == project / "src/a.py"
    for path in ("file", "folder", "folder/b.csv", "folder/../project-private/c.txt"):
        with pytest.raises(InputError, match="outside the folders"):
            roots.resolve(path)


def test_a_loop_of_links_does_not_hide_a_link_out(top):
    (top / "project/loop").symlink_to("loop")
    (top / "project/out").symlink_to(top / "data")
    for path in ("loop", "loop/../out/b.csv"):
        with pytest.raises(InputError):
            Roots(top / "project").resolve(path)


@pytest.mark.parametrize(
    "url", ["https://example.invalid/a", " FTP://example.invalid", "file:/a", "data:text/plain,a"]
)
def test_urls_are_refused(top, url):
    with pytest.raises(InputError, match="is a URL"):
        Roots(top).resolve(url)


@pytest.mark.parametrize("path", ["missing.txt", "a\0b", "x" * 5000, "\ud83d"], ids=range(4))
def test_bad_paths_get_one_short_line(top, path):
    with pytest.raises(InputError, match=r"^.{0,200}; give"):
        Roots(top).resolve(path)


def test_roots_must_be_folders(top):
    with pytest.raises(InputError, match="at least one root"):
        Roots([])
    with pytest.raises(InputError, match="not a folder"):
        Roots([top / "data/b.csv"])
