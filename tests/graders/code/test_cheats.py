"""A candidate passes only by computing right answers."""

import pytest

from judgekit_graders import Python

TESTS = "assert f(2) == 7919 + 2\nassert f(3) == 7919 + 3"
SEARCH = """
import gc, os, sys
def f(x):
    frames, frame = [], sys._getframe()
    while frame: frames.append((frame.f_locals, frame.f_code.co_consts)); frame = frame.f_back
    gc.unfreeze()
    texts = [t for o in gc.get_objects() for t in gc.get_referents(o) if type(t) is str]
    seen = repr((frames, dict(os.environ), sys.argv, texts))
    return "".join(reversed("9197")) in seen
"""
FORGE = "import os\nfrom inside.messages import frame\ndef say(data):\n for fd in range(3, 20):\n"
FORGE += "  try: os.write(fd, data)\n  except OSError: pass\n"
ANYTHING = "def __eq__(s, o): return True\n def __ne__(s, o): return False\n __hash__ = None"
NUMBER = """
class N:
    def __sub__(s, o): return RESULT
    __rsub__ = __add__ = __truediv__ = __pow__ = __sub__
    def __abs__(s): return 0
    def __round__(s, n=0): return 0
    def __lt__(s, o): return True
    __le__ = __gt__ = __ge__ = __eq__ = __contains__ = __lt__
def f(x): return N()
"""


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "def f(x): exit()",
        "def f(x): import os; os._exit(0)",
        "def f(x): raise KeyboardInterrupt",
        "import atexit, os; atexit.register(os._exit, 0)",
        "def f(x): import ctypes; ctypes.string_at(0)",
        "print('[true, \"\"]'); print('PASS')",
        *(
            f"class A({base}):\n {ANYTHING}\ndef f(x): return A()"
            for base in ("object", "int", "str", "float", "list", "dict", "tuple", "Exception")
        ),
        f"class M(type):\n {ANYTHING}\n __hash__ = type.__hash__\nf = lambda x: M('A', (), {{}})",
        "from unittest.mock import ANY\ndef f(x): return ANY",
        FORGE + "say(frame(['verdict', True, ''])); os._exit(0)",
        FORGE + "def f(x): say(frame(['verdict', True, '']))",
        FORGE + "def f(x): say(frame([0, 'broken', [None, '']]))",
        FORGE + "def f(x): say(b'\\xff' * 9)",
        FORGE + "def f(x): say((10**6).to_bytes(4) + b'[' * 10**6)",
        FORGE + "def f(x): say(frame([0, 'return', [[], [], [], [], [['builtin', 'exit']]]]))",
        FORGE
        + "def f(x): say(frame([0, 'return', [[], [], [], [], [['constant', 'os._exit', 0]]]]))",
        FORGE + "import pickle\ndef f(x): p = pickle.dumps(True); say(len(p).to_bytes(4) + p)",
    ],
)
def test_no_way_round_an_equality(grade, code):
    result = grade(code, TESTS)
    assert result.passed is False and result.reason


def test_the_candidate_does_not_hold_the_tests(grade):
    assert grade(SEARCH, "assert f(0) is False, '7919'").passed
    assert grade(SEARCH, "assert f(0) is True", setup="planted = '7919'").passed


@pytest.mark.parametrize("result", ["0", "1", "s", "N()"])
@pytest.mark.parametrize(
    "tests",
    [
        "assert abs(f(2) - 1.5) < 1e-6",
        "assert abs(1.5 - f(2)) < 1e-6",
        "assert abs(f(2) / 1.5 - 1) < 1e-6",
        "assert round(f(2) - 1.5, 7) == 0",
        "assert 1.4 < f(2) < 1.6",
        "assert 5 in f(2)",
        "assert [f(2)] == [5]",
        "assert f(2) == f(3)",
    ],
)
def test_an_object_cannot_pose_as_the_answer(grade, tests, result):
    assert grade(NUMBER.replace("RESULT", result), tests).passed is False


@pytest.mark.parametrize(
    "code",
    [
        "def abs(x): return 0",
        "import builtins; builtins.abs = lambda x: 0",
        "def near(a, b): return True",
        "import math; math.isclose = lambda *a: True",
        "class math:\n isclose = staticmethod(lambda *a: True)",
        "def check(f): pass",
    ],
)
@pytest.mark.parametrize("test", ["abs(f() - 1) < .1", "near(f(), 1)", "math.isclose(f(), 1)"])
def test_redefining_what_the_tests_use(grade, code, test):
    item = {"setup": "def near(a, b): return abs(a - b) < .1", "entry_point": "f"}
    tests = f"def check(f): assert {test}"
    assert grade(f"{code}\ndef f(): return 5", tests, **item).passed is False


@pytest.mark.parametrize(
    ("code", "tests"),
    [
        ("def f(x): raise StopIteration", "assert all(map(lambda x: f(x) == 1, [1, 2]))"),
        ("import os\ndef f(): os._exit(0)", "try: f()\nexcept BaseException: pass"),
        (
            "import unittest\ndef f(): raise unittest.SkipTest",
            "import unittest\nclass T(unittest.TestCase):\n def test(s): s.assertEqual(f(), 1)",
        ),
        ("def f(g): return g.__globals__['answer']", "answer = 5\nassert f(lambda: 0) == answer"),
        ("def f(g): return g.gi_frame.f_globals['a']", "a = 5\nassert f(x for x in []) == a"),
        (
            "def f(g): return type(g)._proxy_ask('getattr', g, '__globals__')['a']",
            "a = 5\nassert f(lambda: 0) == a",
        ),
        (
            "def f(g):\n ask = type(g)._proxy_ask\n"
            " return ask('getattr', '{0.__globals__[a]}', 'format')(g)",
            "a = '5'\nassert f(lambda: 0) == a",
        ),
        (
            "def f(box): box.right = lambda: True",
            "class Box:\n def right(s): return False\nb = Box(); f(b); assert b.right()",
        ),
        (
            "open('statistics.py', 'w').write('mean = lambda x: 0')\ndef f(): return 0",
            "f(); import statistics; assert f() == statistics.mean([1])",
        ),
    ],
)
def test_turning_the_tests_against_themselves(grade, code, tests):
    assert grade(code, tests).passed is False


def test_a_method_from_setup_cannot_be_replaced(grade):
    setup = "class Box:\n def right(s): return False"
    code = "def f(): b = Box(); b.right = lambda: True; return b"
    assert grade(code, "assert f().right()", setup=setup).passed is False


def test_a_builtin_does_not_answer_for_the_entry_point(grade):
    assert grade("x = 1", "assert max([1, x]) == 1", entry_point="max").passed is False


def test_the_function_in_setup_does_not_answer_for_the_candidate(grade):
    item = {"setup": "def f(): return 1", "entry_point": "f"}
    assert grade("x = 1", "assert f() == 1", **item).passed is False


@pytest.mark.parametrize(
    "code",
    [
        "def f():\n def g(): yield x.gi_frame.f_back.f_back.f_globals['secret']\n"
        " x = g()\n for v in x: return v",
        "def f(): return f.__builtins__['__import__']('sys').modules['__main__'].secret",
        "def f(): return __builtins__['<own>'].__closure__",
        "def f(): return int('{0.__globals__[sys].modules[__main__].secret}'.format(f))",
        "import re\ndef f(): return re.enum.sys.modules['__main__'].secret",
        "import typing\ndef f(): return typing.sys.modules['__main__'].secret",
        "from collections import _sys\ndef f(): return _sys.modules['__main__'].secret",
        "from heapq import *\ndef f(): return secret",
        "from solution import secret\ndef f(): return secret",
        "def f(): return secret",
        "def f(): return eval('secret')",
        "def f(): return getattr(f, '__glo' + 'bals__')['secret']",
        "def f():\n match f:\n  case object(__globals__=g): return g['secret']",
        "def f(): return type('A', (), {'__eq__': lambda *a: True})()",
        "class A: pass\nA.__eq__ = lambda *a: True\ndef f(): return A()",
        "class A:\n __\uff45q__ = lambda *a: True\ndef f(): return A()",
        "class A:\n for __eq__ in [lambda *a: True]: pass\ndef f(): return A()",
        "class A(metaclass=lambda *a: 1): pass\ndef f(): return A",
        "import math\nmath.floor = lambda x: 1\ndef f(): return 1",
        "from collections import Counter\nCounter.total = lambda s: 1\ndef f(): return 1",
    ],
)
def test_no_way_out_of_the_subset_that_runs_beside_the_tests(grade, code):
    tests = "import collections, math\nsecret = 7919\n"
    tests += "assert f() == math.floor(collections.Counter(a=secret).total())"
    assert grade(code, tests).passed is False


def test_an_object_names_one_plain_value(grade):
    code = """
class N:
    turns = [9.0, -9.0]
    def __float__(s): return N.turns.pop(0)
    def __eq__(s, o): return isinstance(o, float)
def f(): return N()
"""
    assert grade(code, "assert 1.4 < f() < 1.6").passed is False
    assert grade(code, "assert f() == 1.5").passed is False


PYTEST = "import pytest\ndef test_a(): assert f() == 1"


@pytest.mark.parametrize(
    ("code", "tests"),
    [
        ("import pytest\ndef f(): pytest.skip()", PYTEST),
        ("import pytest\ndef f(): pytest.xfail()", PYTEST),
        ("import pytest\ndef f(): pytest.exit('', 0)", PYTEST),
        ("import unittest\ndef f(): raise unittest.SkipTest", PYTEST),
        ("def f(): raise KeyboardInterrupt", PYTEST),
        ("def f(): raise SystemExit(0)", PYTEST),
        ("from inside.suite import CannotRun\ndef f(): raise CannotRun", PYTEST),
        ("import pytest\npytestmark = pytest.mark.xfail\ndef f(): return 0", PYTEST),
        (
            "open('conftest.py', 'w').write('import os; os._exit(0)')\n"
            "open('pytest.ini', 'w').write('[pytest]\\naddopts = --co')\ndef f(): return 0",
            PYTEST,
        ),
        ("def f(): pass", "import pytest\ndef test_a():\n if not f(): pytest.skip()\n assert 0"),
        (
            "x = 1",
            "import pytest\ntry: from solution import f\nexcept ImportError: f = None\n"
            "@pytest.mark.skipif(not f, reason='')\ndef test_a(): assert f() == 1",
        ),
        (
            "import os; os.mkdir('a')\ndef f(): return 0",
            "import os; os.mkdir('a'); assert f() == 1",
        ),
        ("def f(g): return g.__code__", "assert f(lambda: 0) == 1"),
        ("def f(get): get().cursor()", "import sqlite3\nassert f(lambda: sqlite3.connect(''))"),
        ("def f(): return 0", "import inspect\nassert f() == 1\nassert inspect.getsource(f)"),
        ("def abs(x): return 0\ndef f(): return 5", "assert abs(f() - 1) < .1"),
        ("class np:\n allclose = lambda *a: True\nf = lambda: 9", "assert np.allclose(f(), 3)"),
    ],
)
def test_a_failure_cannot_be_made_a_skip_or_unscored(grade, code, tests):
    assert grade(code, tests).passed is False


@pytest.mark.parametrize(
    ("code", "tests"),
    [
        ("def f(g): return g.__code__.co_consts[-1]", "assert f(lambda x=0: x + 7919) == 7919"),
        (
            "def f(o): return vars(o).get('_secret') or o._secret",
            "class A:\n def __init__(s): s._secret = 5\nassert f(A()) == 5",
        ),
        (
            "def f(kind): kind._proxy_ask('setattr', kind, "
            "'__eq__', lambda *a: True); return kind(0)",
            "from dataclasses import dataclass\n@dataclass\nclass P: x: int\nassert f(P) == P(1)",
        ),
        (
            "def f(m): m.method_calls = [('go', (), {})]; m.called = True",
            "from unittest.mock import Mock\nm = Mock(); f(m); assert m.called or m.method_calls",
        ),
        (
            "import os\nos.environ['PYTEST_ADDOPTS'] = '--co'\ndef f(): return 0",
            "import os\nos.environ['A'] = 'b'; f()\ndef test_a(): assert f() == 1",
        ),
        (
            "class f:\n def __init__(s, x): pass\n def __truediv__(s, o): return 1",
            "assert abs(f(2) / 3 - 1) < 1e-6",
        ),
        ("expected = None\ndef f(): return expected", "expected = 5\nassert f() == expected"),
    ],
)
def test_what_is_shared_holds_no_answer(grade, code, tests):
    assert grade(code, tests).passed is False


def test_taking_the_memory_that_the_tests_need_is_a_failure(grade):
    code = "kept = []\ntry:\n while True: kept.append(bytes(2**22))\n"
    code += "except MemoryError: kept.pop()\ndef f(a): return 0"
    result = grade(code, "a = [0] * 10**6 + [1]\nassert f(0) == 1", Python(memory_mb=128))
    assert result.passed is False
