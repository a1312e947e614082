"""Each case has a right candidate, which passes, and a one-edit mutant of it, which fails."""

import json
import textwrap
from pathlib import Path

import pytest

from judgekit_core import Example

SEPARATE = "import os\n"  # outside the subset that runs in the tests' process
NODE = "class Node:\n def __init__(s, val, next=None): s.val, s.next = val, next\n"
FRACTION = """
from fractions import Fraction
class F:
    def __init__(s, n, d=1): s.n, s.d = n, d
    def _v(s): return Fraction(s.n, s.d)
    def __eq__(s, o): return s._v() == (o._v() if isinstance(o, F) else o)
    def __lt__(s, o): return s._v() < o
    def __float__(s): return s.n / s.d
    def __add__(s, o): return F(*(s._v() + (o._v() if isinstance(o, F) else o)).as_integer_ratio())
"""
# name: (candidate, tests, text to replace, its wrong replacement)
CASES = {
    "linked list": (
        NODE + "def push(head, x): return Node(x, head)",
        "n = push(push(None, 1), 2)\nassert (n.val, n.next.val, n.next.next) == (2, 1, None)",
        "x, head)",
        "x, Node(0))",
    ),
    "the tests' own node class": (
        "def push(head, x): return Node(x, head)",
        NODE + "n = push(Node(1), 2)\nassert isinstance(n, Node) and n.next.val == 1 < n.val",
        "(x, head)",
        "(0, head)",
    ),
    "the tests' own tree, changed in place": (
        "def flip(t):\n if t: t.left, t.right = flip(t.right), flip(t.left)\n return t",
        """
        class T:
            def __init__(s, v, left=None, right=None): s.v, s.left, s.right = v, left, right
        root = T(1, T(2), T(3, T(4)))
        assert flip(root) is root and root.left.right.v == 4
        """,
        "t.left, t.right =",
        "t.right, t.left =",
    ),
    "the tests' own dataclass": (
        "from dataclasses import dataclass\ndef older(people): return max(people, key=age)\n"
        "def age(p): return p.age",
        "from dataclasses import dataclass\n@dataclass\nclass P:\n age: int\n"
        "assert older([P(1), P(2)]) == P(2)",
        "max",
        "min",
    ),
    "equal to a number": (
        FRACTION,
        "assert F(5) == 5 != F(6) and F(1, 2) == 0.5 and F(1, 2) + F(1, 2) == 1 and F(1, 3) < 1\n"
        "assert F(1, 2) + 1 == 1.5 and abs(float(F(1, 2) + 1) - 1.5) < 1e-9",
        "() + (o",
        "() - (o",
    ),
    "equal to a sequence": (
        "class V:\n def __init__(s, *xs): s.xs = list(xs)\n"
        " def __eq__(s, o): return s.xs == list(o)",
        "assert V(1, 2) == [1, 2] and V(1, 2) == (1, 2) and V(1) != [2]",
        "list(xs)",
        "list(xs)[::-1]",
    ),
    "dataclass helpers": (
        "from dataclasses import dataclass\n@dataclass\nclass P:\n x: int\n y: int = 2",
        """
        import dataclasses as d
        assert d.asdict(P(1)) == {"x": 1, "y": 2} == vars(P(1)) and d.astuple(P(1)) == (1, 2)
        assert d.is_dataclass(P) and d.replace(P(1), y=3).y == 3
        assert [field.name for field in d.fields(P)] == ["x", "y"]
        match P(1):
            case P(1, 2): pass
            case _: assert False
        """,
        "= 2",
        "= 3",
    ),
    "a frozen dataclass": (
        "from dataclasses import dataclass\n@dataclass(frozen=True)\nclass P:\n x: int",
        "import dataclasses\ntry: P(1).x = 2\nexcept dataclasses.FrozenInstanceError: pass\n"
        "else: assert False",
        "True",
        "False",
    ),
    "subclass with super": (
        "class B:\n def __init__(s, n): s.n = n\n def a(s): return s.n\n"
        " def b(s): return s.a() + 1",
        """
        class C(B):
            def __init__(s): super().__init__(2); s.m = 3
            def a(s): return super().a() * s.m
        assert C().b() == 7 and isinstance(C(), B)
        """,
        "+ 1",
        "+ 2",
    ),
    "metaclass and descriptor": (
        """
        class One(type):
            made = {}
            def __call__(cls):
                if cls not in One.made: One.made[cls] = super().__call__()
                return One.made[cls]
        class Config(metaclass=One): pass
        class Positive:
            def __get__(s, o, t=None): return s.v
            def __set__(s, o, v): s.v = abs(v)
        """,
        "class A: x = Positive()\na = A(); a.x = -1\nassert a.x == 1 and Config() is Config()",
        "cls not in One.made",
        "True",
    ),
    "signature and decorator": (
        "import functools\ndef twice(f):\n @functools.wraps(f)\n"
        " def g(*a): return 2 * f(*a)\n return g\ndef h(a: int, b=2): 'Doc.'",
        """
        import inspect
        class A:
            @twice
            def m(s, x): return x
        assert A().m(2) == 4 and A.m.__name__ == "m" and h.__doc__ == "Doc."
        assert str(inspect.signature(h)) == "(a: int, b=2)" and h.__annotations__ == {"a": int}
        """,
        "2 * f",
        "3 * f",
    ),
    "kinds of function": (
        "def g(): yield 1\nasync def a(): return 1\ndef f(): return iter([1])",
        "import inspect, asyncio, types\nassert inspect.isgeneratorfunction(g)\n"
        "assert asyncio.iscoroutinefunction(a) and inspect.isfunction(f) and inspect.isclass(int)\n"
        "assert not inspect.isgeneratorfunction(f) and isinstance(g(), types.GeneratorType)",
        "yield 1",
        "return [1]",
    ),
    "lazy generator": (
        "def take(xs, n):\n for _, x in zip(range(n), xs): yield x",
        "import itertools\nc = itertools.count()\n"
        "assert list(take(c, 2)) == [0, 1] and next(c) == 2",
        "_, x in zip(range(n), xs)",
        "x, _ in zip(xs, range(n))",
    ),
    "a numpy function and a deque's iterator": (
        "def apply(f, xs): return [f(x) for x in xs]",
        "import collections, numpy as np\n"
        "assert apply(np.abs, iter(collections.deque([-1]))) == [1] == apply(np.sum, [[1]])",
        "f(x) for",
        "x for",
    ),
    "the tests' import, after a future statement": (
        "from __future__ import annotations\ndef f(x: Later): return math.floor(x)",
        "import math\nassert f(1.5) == 1",
        "floor",
        "ceil",
    ),
    "in place": (
        "def rotate(m): m[:] = [list(r) for r in zip(*m[::-1])]",
        "m = [[1, 2], [3, 4]]\nassert rotate(m) is None and m == [[3, 1], [4, 2]]",
        "m[:] =",
        "m =",
    ),
    "one change in a large list": (
        "def mark(a, i): a[i] = True",
        "a = [1] * 5000\nfor i in range(20): mark(a, i); a[-i - 1] = 0\n"
        "assert sum(x is True for x in a) == 20 and a.count(0) == 20",
        "True",
        "1",
    ),
    "long constants, many times": (
        "def ends(text, rows): rows[0].append(text[-1]); return text * 2, rows[-1]",
        """
        texts, rows = [str(n) * 2000 for n in range(10)], ([], *range(100000))
        for text in texts * 3: assert ends(text, rows) == (text + text, 99999)
        assert "".join(rows[0]) == "0123456789" * 3
        """,
        "text[-1]",
        "'0'",
    ),
    "deep recursion": (
        "def depth(n, again): return 0 if n == 0 else 1 + again(n - 1)\n"
        "def down(n): return n and 1 + down(n - 1)\n"
        "def nest(n): return (nest(n - 1),) if n else ()",
        "def again(n): return depth(n, again)\nassert again(300) == 300 and down(950) == 950\n"
        "assert len(str(nest(400))) == 1202",
        "0 if",
        "1 if",
    ),
    "patches": (
        "import time, urllib.request\nfrom os import getcwd\ndef helper(): return 0\n"
        "def f(): time.sleep(9); return open('x').read(), getcwd(), helper()\n"
        "def get(u):\n with urllib.request.urlopen(u) as r: return r.read()",
        """
        from unittest.mock import patch, mock_open
        import time
        with (
            patch.object(time, "sleep") as sleep, patch("builtins.open", mock_open(read_data="a")),
            patch("solution.getcwd", return_value="/x"), patch("__main__.helper", lambda: 1),
        ):
            assert f() == ("a", "/x", 1)
        sleep.assert_called_once_with(9)
        with patch("urllib.request.urlopen") as fake:
            fake.return_value.__enter__.return_value.read.return_value = b"hi"
            assert get("nowhere") == b"hi"
        assert helper() == 0
        """,
        "sleep(9)",
        "sleep(8)",
    ),
    "a patched method": (
        "class A:\n def a(s): return 0\n def b(s): return s.a()",
        """
        from unittest.mock import patch
        with patch.object(A, "a", return_value=1): assert A().b() == 1
        with patch.object(one := A(), "a", return_value=2): assert one.b() == 2
        assert A().b() == one.b() == 0
        """,
        "s.a()",
        "0",
    ),
    "mocks": (
        "def retry(api):\n api.timeout = 5\n for _ in range(3):\n  try: return api.get(1).json()\n"
        "  except OSError: pass",
        """
        from unittest.mock import Mock
        api = Mock()
        api.get.side_effect = [OSError(), Mock(json=lambda: {"a": 1})]
        assert retry(api) == {"a": 1} and api.get.call_count == 2 and api.timeout == 5
        """,
        "range(3)",
        "range(1)",
    ),
    "seed, environment and folder": (
        "import os, random\ndef f(): return random.random(), os.getenv('A'), os.listdir()",
        """
        import os, random
        os.environ["A"] = "b"; os.mkdir("empty"); os.chdir("empty")
        random.seed(1); expected = random.random(), "b", []
        random.seed(1); assert f() == expected
        """,
        "random.random()",
        "random.Random().random()",
    ),
    "logs and warnings": (
        "import logging, warnings\n"
        "def f(): logging.getLogger('a').info('%d', 1); warnings.warn('old', DeprecationWarning)",
        """
        import unittest
        class T(unittest.TestCase):
            def test(s):
                with s.assertLogs("a") as logs, s.assertWarns(DeprecationWarning): f()
                s.assertEqual(logs.output, ["INFO:a:1"])
        """,
        "info",
        "debug",
    ),
    "a race": (
        "import threading, time\nclass C:\n n, lock = 0, threading.Lock()\n"
        " def add(s):\n  with s.lock: n = s.n; time.sleep(.002); s.n = n + 1",
        """
        import threading
        c, start = C(), threading.Barrier(50)
        threads = [threading.Thread(target=lambda: (start.wait(), c.add())) for _ in range(50)]
        for t in threads: t.start()
        for t in threads: t.join()
        assert c.n == 50
        """,
        "with s.lock:",
        "if True:",
    ),
    "a later callback": (
        "import threading\ndef later(f): threading.Timer(.01, f, [1]).start()",
        "import queue\nq = queue.Queue(); later(q.put)\nassert q.get() == 1",
        "[1]",
        "[2]",
    ),
    "coroutines both ways": (
        "import asyncio\nasync def both(f): return await asyncio.gather(f(1), f(2))\n"
        "async def stall(): await asyncio.sleep(99)\nasync def bad(): raise KeyError",
        """
        import asyncio
        async def double(x): await asyncio.sleep(0); return 2 * x
        async def main():
            assert await both(double) == [2, 4]
            for call, error in ((stall, TimeoutError), (bad, KeyError)):
                try: await asyncio.wait_for(call(), .05 if call is stall else 9)
                except error: pass
                else: assert False
        asyncio.run(main()); asyncio.run(main())
        """,
        "f(2)",
        "f(3)",
    ),
    "names of modules": (
        "from datetime import datetime\nnumbers = [1]\ndef day(d): return d.day",
        "assert numbers == [1] and day(datetime(2020, 1, 2)) == 2 and datetime.min.year == 1",
        "d.day",
        "d.month",
    ),
    "a builtin's name": (
        "def max(xs): return sorted(xs)[-1]",
        "assert max([1, 2]) == 2",
        "-1",
        "0",
    ),
    "subclasses of containers": (
        "class D(dict): pass\nclass L(list): pass\ndef f(): return D(a=L([1]))",
        "import json\nassert json.dumps(f()) == '{\"a\": [1]}' and dict(f()) == {'a': [1]}\n"
        "assert [0] + f()['a'] == [0, 1]",
        "[1]",
        "[2]",
    ),
    "library results": (
        "import re, ipaddress, urllib.parse as u\n"
        "def f(): return re.match('(a)', 'a'), ipaddress.ip_address(1), u.urlparse('//h/p')",
        "import ipaddress, re\nm, ip, url = f()\nassert m[1] == 'a' and url.netloc == 'h'\n"
        "assert isinstance(m, re.Match) and ip == ipaddress.ip_address('0.0.0.1')",
        "address(1)",
        "address(2)",
    ),
    "pytest": (
        "import os\ndef f(x):\n if x < 0: raise ValueError('low')\n print(x); return x / 3\n"
        "def read(p): return p.read_text() + os.environ['A']\ndef test_mine(): assert False",
        """
        import pytest
        from solution import f, test_mine
        @pytest.fixture(params=[1, 2])
        def n(request): yield request.param
        @pytest.mark.parametrize("x", [0, pytest.param(-1, marks=pytest.mark.xfail(strict=True))])
        def test_a(x, n, capsys): f(x * n); assert capsys.readouterr().out == "0\\n"
        @pytest.mark.skip
        def test_b(): assert False
        def test_c(tmp_path, monkeypatch):
            monkeypatch.setenv("A", "b"); (tmp_path / "x").write_text("a")
            assert read(tmp_path / "x") == "ab"
        class TestOuter:
            x = 1
            def test_d(self):
                with pytest.raises(ValueError, match="low"): f(-self.x)
            class TestInner:
                def test_e(self): assert f(1) == pytest.approx(0.3333333)
        if __name__ == "__main__": raise SystemExit(pytest.main([__file__]))
        """,
        "/ 3",
        "/ 4",
    ),
    "unittest": (
        "def f(x): return x + 1",
        """
        import unittest
        def setUpModule(): global one; one = 1
        class T(unittest.TestCase):
            @unittest.skip("later")
            def test_a(s): s.fail()
            @unittest.expectedFailure
            def test_b(s): s.assertEqual(f(0), 0)
            def test_c(s):
                for n in range(3):
                    with s.subTest(n): s.assertEqual(f(n), n + one)
        unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(T))
        """,
        "x + 1",
        "1",
    ),
    "numpy and pandas": (
        """
        import numpy as np, pandas as pd
        def same(x): return x.copy()
        def mean(a): return a.astype(np.float32).mean()
        def total(df): df["c"] = df.a * 2; return df.groupby("b").c.sum()
        """,
        """
        from pandas.testing import assert_frame_equal, assert_series_equal
        a = np.arange(4).reshape(2, 2)
        assert mean(a).dtype == np.float32 and mean(a) == 1.5 and isinstance(mean(a), np.floating)
        for x in (np.zeros(2, "i4,f8"), np.array(["2020"], "M8[ns]"), np.array([{}, 1]), a > 1):
            assert same(x).dtype == x.dtype and np.array_equal(same(x), x)
        df = pd.DataFrame({"a": [1, 2], "b": ["x", "x"], "n": pd.array([1, None])})
        assert_series_equal(total(df), pd.Series([6], pd.Index(["x"], name="b"), name="c"))
        assert df.c.tolist() == [2, 4]
        df["t"], df["k"] = pd.to_datetime(["2020-01-01", None], utc=True), pd.cut(df.a, 2)
        daily = df.set_index(pd.date_range("2020", periods=2))
        for x in (df, df.set_index(["b", "a"]), daily, df[:0], pd.DataFrame()):
            assert_frame_equal(same(x), x)
        """,
        "* 2",
        "* 3",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_right_one_passes_and_the_wrong_one_fails(grade, name):
    code, tests, right, wrong = CASES[name]
    code = textwrap.dedent(code)
    assert right in code
    for prefix in ("",) if "import" in code else ("", SEPARATE):
        result = grade(prefix + code, tests)
        assert (result.passed, result.reason) == (True, "")
        assert grade(prefix + code.replace(right, wrong), tests).passed is False


@pytest.mark.parametrize(("kind", "passed"), [("right", True), ("wrong", False)])
def test_more_candidates_in_one_process_and_in_two(confined, read_jsonl, kind, passed):
    for case in read_jsonl(Path(__file__).with_name(f"{kind}_candidates.jsonl")):
        for prefix in ("",) if "patch" in case["tests"] else ("", SEPARATE):
            result = confined.grade(prefix + case["output"], Example("1", fields=case))
            assert result.passed is passed, (case, result.reason)


def test_the_collected_cases(grade, data):
    for line in (data.parent / "cases/code_candidates.jsonl").read_text().splitlines():
        case = json.loads(line)
        result = grade(case["output"], case["tests"])
        assert result.passed is case["right"], (case["id"], result.reason)


@pytest.mark.parametrize(
    ("code", "tests", "reason"),
    [
        (
            "def f(db): return db.execute('select 1').fetchone()",
            "import sqlite3\nassert f(sqlite3.connect(':memory:')) == (1,)",
            "sqlite3.Connection",
        ),
        ("def f(): pass", "import inspect\nassert 'for' not in inspect.getsource(f)", "getsource"),
        (
            "def f(): pass",
            "import pytest\n@pytest.mark.skip\ndef test(): assert f()",
            "no test ran",
        ),
        (
            "def f(): pass",
            "import unittest\nfrom solution import f\n@unittest.skip('')\n"
            "class T(unittest.TestCase):\n def test(s): assert f()",
            "no test ran",
        ),
        ("def f(): pass", "class TestA:\n def __init__(s): f()\n def test(s): assert 0", "collect"),
        ("def f(x): pass", "import multiprocessing as m\nassert m.Pool().map(f, [1])", "processes"),
        ("def pow(a, b): return 0", "assert abs(pow(2, 3, 4, 5)) == 8", "before they use"),
    ],
)
def test_what_cannot_be_tested_is_unscored_for_every_candidate(grade, code, tests, reason):
    for prefix in ("", SEPARATE):
        result = grade(prefix + code, tests)
        assert result.passed is None and reason in result.reason


@pytest.mark.parametrize(
    "tests",
    [
        "import json\nassert f(json.JSONDecoder()) == 1",
        "from string import Template\nassert f([Template('')]) == 1",
        "assert f(argparse.Namespace()) == 1",
        "def test_a(capsys): assert f(capsys) == 1",
    ],
)
def test_a_library_object_is_unscored_whatever_the_answer_and_the_process(grade, tests):
    for code in ("def f(x): return 1", "def f(x): return 0", SEPARATE + "def f(x): return 0"):
        result = grade(code, tests)
        assert result.passed is None and "the tests pass a" in result.reason


@pytest.mark.parametrize(
    ("tests", "passed"),
    [
        ("def test_a(request): assert request.getfixturevalue(f())", False),
        ("import pytest\n@pytest.mark.usefixtures(f())\ndef test_a(): assert f()", False),
        ("def test_a(request): assert f() and request.getfixturevalue('db')", None),
        ("import pytest\n@pytest.fixture\ndef a(db): pass\ndef test_a(a): assert f()", None),
    ],
)
def test_an_unknown_fixture_is_unscored_only_if_the_tests_name_it(grade, tests, passed):
    assert grade("def f(): return 'f'", tests).passed is passed


SUM = "print(sum(map(int, input().split())))"
PAIRS = [{"input": "1 2\n", "output": "3\n"}, {"input": "2 2", "output": "4"}]


@pytest.mark.parametrize(
    ("code", "passed"),
    [
        (SUM, True),
        (f"For\n```\n1 2\n```\nrun\n```python\n{SUM}\n```\nto get\n```\n3\n```", True),
        (f"def main(): {SUM}; exit()\nif __name__ == '__main__': main()", True),
        ("import sys\nprint(sum(map(int, sys.stdin.buffer.read().split())), end=' \\r\\n')", True),
        ("out = open(1, 'w'); out.write(str(sum(map(int, open(0).read().split()))))", True),
        (f"import threading\nthreading.Thread(target=lambda: {SUM}).start()", True),
        (f"import math\nassert not hasattr(math, 'seen'); math.seen = 1; {SUM}", True),
        ("print(3)", False),
        (f"{SUM}; print(0)", False),
        (f"{SUM}; 1 / 0", False),
        (f"{SUM}; exit(2)", False),
        ("print(", False),
        ("import os; os._exit(0)", False),
    ],
)
def test_programs_that_read_standard_input(confined, code, passed):
    assert confined.grade(code, Example("1", fields={"tests": PAIRS})).passed is passed


@pytest.mark.parametrize(
    "tests",
    [json.dumps(PAIRS), [["1 2", "3"], ["2 2", "4"]], {"inputs": ["2 2"], "outputs": ["4"]}],
)
def test_ways_to_write_pairs(confined, tests):
    example = Example("1", fields={"tests": tests})
    assert confined.grade(SUM, example).passed
    assert confined.grade("print(3)", example).reason.endswith("expected '4', got '3'")
