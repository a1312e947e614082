import json
import textwrap
from pathlib import Path

import attrs
import pytest

from judgekit_core import Example, Grade, Harness, InputError, Registry, hookimpl, identify

ROWS = [{"id": "a", "output": "one two three"}]
MAX_WORDS = """
    import attrs
    from judgekit_core import Grade, hookimpl

    @attrs.frozen
    class MaxWords:
        limit: int = 50
        def grade(self, output, example):
            return Grade(passed=len(output.split()) <= self.limit)

    @hookimpl
    def register_graders():
        return {"max_words": MaxWords}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a distribution as an installer would."""

    def install(name, source, version="1.0"):
        module = f"{name}_{version.replace('.', '_')}_{abs(hash(tmp_path))}"
        site = tmp_path / module
        info = site / f"{name}-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(f"[judgekit]\nplugin = {module}\n")
        (site / f"{module}.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(site)

    return install


def test_an_installed_plugin_is_found(install):
    install("acme", MAX_WORDS)
    grader = Registry.discover().grader("max_words", limit=2)
    assert Harness({"short": grader}).run(ROWS).scores("short") == {"a": 0}


def test_unknown_names_and_settings_list_the_valid_ones(install):
    install("acme", MAX_WORDS)
    registry = Registry.discover()
    with pytest.raises(InputError, match=r"Did you mean 'max_words'\? Choose from: .*exact"):
        registry.grader("max_word")
    with pytest.raises(InputError, match=r"unknown setting 'most'\. Choose from: limit\."):
        registry.grader("max_words", most=3)
    with pytest.raises(InputError, match=r"setting 'limit'.*int"):
        registry.grader("max_words", limit="many")


def test_two_claims_to_one_name_are_both_named(install):
    install("acme", MAX_WORDS)
    install("rival", MAX_WORDS.replace("50", "7"))
    registry = Registry.discover()
    with pytest.raises(InputError) as error:
        registry.grader("max_words")
    assert "acme 1.0" in str(error.value)
    assert "rival 1.0" in str(error.value)
    assert registry.grader("rival/max_words").limit == 7


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("raise SystemExit(4)", "SystemExit"),
        ("JUDGEKIT_API = 2", "built for plugin API 2, and this judgekit has API 1"),
        (MAX_WORDS.replace("register_graders", "register_gradres"), "register_gradres"),
        (MAX_WORDS.replace("register_graders()", "register_graders(extra)"), "extra"),
        (MAX_WORDS.replace("MaxWords}", "1 / 0}"), "ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_is_shown_and_stops_no_other(install, judgekit_cli, source, problem):
    install("faulty", source)
    install("acme", MAX_WORDS.replace("max_words", "fine"))
    assert Registry.discover().grader("fine").limit == 50
    with pytest.raises(InputError, match=r"faulty 1\.0 is broken"):
        Registry.discover().grader("max_words")
    listed = json.loads(judgekit_cli("plugins", "--json").stdout)
    assert problem in listed["broken"]["faulty 1.0"]
    [fine] = [entry for entry in listed["components"] if entry["name"] == "fine"]
    assert (fine["distribution"], fine["settings"]) == ("acme 1.0", {"limit": "50"})


def test_a_plugins_version_and_settings_are_its_identity(install):
    install("acme", MAX_WORDS)
    old = identify(Registry.discover().grader("max_words"))
    assert old != identify(Registry.discover().grader("max_words", limit=3))
    install("acme", MAX_WORDS, "1.1")
    new = identify(Registry.discover().grader("max_words"))
    assert old["version"].startswith("acme 1.0")
    assert new["version"].startswith("acme 1.1")


def test_a_plain_function_can_be_registered_with_settings():
    def short(output, example, limit: int = 5):
        return Grade(passed=len(output) <= limit)

    registry = Registry()
    registry.add("graders", "short", short)
    metrics = {"tight": registry.grader("short"), "loose": registry.grader("short", limit=99)}
    run = Harness(metrics, registry=registry).run(ROWS)
    assert run.items[0].scores == {"tight": 0, "loose": 1}
    assert run.header.metrics["loose"].identity["settings"] == {"limit": 99}
    assert Registry().names("graders") == []


def test_closures_over_other_values_are_other_graders():
    def at_most(limit):
        return lambda output, example: Grade(passed=len(output) <= limit)

    assert identify(at_most(1)) == identify(at_most(1)) != identify(at_most(2))


def test_a_key_given_as_a_setting_is_not_recorded():
    @attrs.frozen
    class Remote:
        api_key: str

        def grade(self, output: str, example: Example):
            return Grade(passed=True)

    Harness({"remote": Remote("hunter2")}).run(ROWS, out="run.jsonl")
    assert "hunter2" not in Path("run.jsonl").read_text()


def test_lifecycle_hooks_fire_in_order_despite_one_that_breaks():
    events = []

    class Listener:
        @hookimpl
        def run_started(self, header):
            events.append(header.items)

        @hookimpl
        def item_graded(self, item):
            events.append(item.id)

        @hookimpl
        def run_finished(self, run):
            events.append(Path(run.path).exists())

    class Clumsy:
        @hookimpl
        def item_graded(self):
            raise RuntimeError("oops")

    registry = Registry.discover()
    registry.register(Clumsy())
    registry.register(Listener())
    Harness({"m": registry.grader("exact")}, registry=registry).run([*ROWS, {"id": "b"}])
    assert events == [2, "a", "b", True]
    assert registry.plugins.broken == {"Clumsy": "item_graded: RuntimeError: oops"}


def test_a_plugin_whose_report_section_breaks_is_named_and_costs_no_report(registry):
    class Breaks:
        @hookimpl
        def report_sections(self):
            raise ValueError("no section")

    registry.plugins.add(Breaks(), "acme 1.0")
    run = Harness({"m": registry.grader("exact")}).run([{"output": "a", "expected": "a"}])
    assert "1 of 1" in run.report(registry).text()
    assert "no section" in registry.plugins.broken["acme 1.0"]


def test_a_plugin_without_hookimpl_is_not_ignored(registry):
    with pytest.raises(InputError, match="@hookimpl"):
        registry.plugins.add(object(), "acme 1.0")


@pytest.mark.parametrize("fault", [None, "before", "after"])
def test_a_hook_wrapper_runs_and_a_broken_one_costs_no_run(registry, fault):
    events = []

    class Around:
        @hookimpl(wrapper=True)
        def run_finished(self, run):
            events.append("before")
            assert fault != "before"
            results = yield
            events.append("after")
            assert fault != "after"
            return results

    class Listener:
        @hookimpl
        def run_finished(self):
            events.append("called")

    registry.register(Listener())
    registry.register(Around())
    Harness({"m": registry.grader("exact")}, registry=registry).run(ROWS)
    assert events == ["before", "called", *["after"] * (fault != "before")]
    assert list(registry.plugins.broken) == (["Around"] if fault else [])


def test_a_wrapper_can_add_to_what_plugins_register(registry):
    class Around:
        @hookimpl(wrapper=True)
        def register_graders(self):
            return [*(yield), {"always": lambda output, example: True}]

    registry.register(Around())
    assert {"always", "exact"} <= set(registry.names("graders"))
