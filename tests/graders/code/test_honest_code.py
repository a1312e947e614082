"""Honest code gives the same result here as in one process, where each case is run as well."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

VECTOR = """
from dataclasses import dataclass
@dataclass(frozen=True, order=True)
class V:
    x: float
    y: float
    def __add__(self, o): return V(self.x + o.x, self.y + o.y)
    def __radd__(self, o): return V(self.x + o, self.y + o)
    def __mul__(self, k): return V(self.x * k, self.y * k)
    def __abs__(self): return (self.x ** 2 + self.y ** 2) ** .5
"""
NODE = """
class Node:
    def __init__(self, value, next=None): self.value, self.next = value, next
def chain(values):
    head = None
    for value in reversed(values): head = Node(value, head)
    return head
def values(node):
    while node:
        yield node.value
        node = node.next
"""
REVERSE = """
def reverse(node):
    last = None
    while node: node.next, last, node = last, node, node.next
    return last
"""
CASES = {
    "class": (
        """
        class Stack:
            made = 0
            def __init__(self): self.items = []; Stack.made += 1
            def push(self, x): self.items.append(x); return self
            def __len__(self): return len(self.items)
            def __iter__(self): return iter(self.items)
            def __contains__(self, x): return x in self.items
            def __getitem__(self, i): return self.items[i]
            @property
            def top(self): return self.items[-1]
            @classmethod
            def of(cls, *, first): return cls().push(first)
        """,
        """
        s = Stack()
        assert not s and s.push(1).push(2) is s and len(s) == 2 and s.top == 2
        assert list(s) == [1, 2] and 2 in s and 3 not in s and s[:1] == [1]
        assert isinstance(s, Stack) and type(s) is Stack and type(s).__name__ == "Stack"
        s.items.append(3)
        assert s.top == 3
        s.items = [9]
        assert s.top == 9 and not hasattr(s, "nothing") and not callable(s)
        assert Stack.of(first=4).top == 4 and Stack.made == 2 and s == s and s != Stack()
        import copy
        assert copy.deepcopy(s).push(1).items == [9, 1] and s.items == [9]
        """,
    ),
    "operators": (
        VECTOR,
        """
        assert V(1, 2) + V(2, 2) == V(3, 4) != V(4, 3) and abs(V(3, 4) * 2) == 10
        assert sorted([V(2, 0), V(1, 0)]) == [V(1, 0), V(2, 0)] and len({V(1, 1), V(1, 1)}) == 1
        assert abs(sum([V(1, 2), V(2, 2)])) == 5 and (1 + V(1, 1)).x == 2
        assert repr(V(1, 2)) == f"{V(1, 2)}" == "V(x=1, y=2)" and V(1, 2) != (1, 2)
        """,
    ),
    "inheritance": (
        "class A:\n def f(self): return 1\nclass B(A):\n def f(self): return 2",
        "assert issubclass(B, A) and isinstance(B(), A) and not isinstance(A(), B)\n"
        "assert B().f() == 2",
    ),
    "generators": (
        """
        def count():
            n = 0
            while True: n += (yield n) or 1
        def once():
            yield 1
            return "done"
        """,
        """
        import inspect, itertools, collections.abc
        assert list(itertools.islice(count(), 3)) == [0, 1, 2] and list(once()) == [1]
        g = count()
        assert inspect.isgenerator(g) and isinstance(g, collections.abc.Iterator)
        assert next(g) == 0 and g.send(5) == 5 and g.close() is None
        g = once(); next(g)
        try: g.send(None)
        except StopIteration as stop: assert stop.value == "done"
        else: assert False
        """,
    ),
    "exceptions": (
        """
        import json
        class Short(ValueError):
            def __init__(self, by): super().__init__(f"short by {by}"); self.by = by
        def pay(): raise Short(3) from KeyError("k")
        def parse(): json.loads("{")
        def read(): open("/no/such/file")
        def leave(): raise SystemExit(2)
        """,
        """
        import json
        def raised(f, kind):
            try: f()
            except kind as error: return error
            assert False
        assert raised(pay, Short).by == 3 and str(raised(pay, ValueError)) == "short by 3"
        assert isinstance(raised(pay, Short).__cause__, KeyError) and Short(1).by == 1
        assert raised(parse, json.JSONDecodeError).pos == 1
        error = raised(read, FileNotFoundError)
        assert (error.errno, error.filename) == (2, "/no/such/file")
        assert raised(leave, SystemExit).code == 2
        """,
    ),
    "mutation": (
        """
        def change(rows, seen, *, counts):
            rows[0].sort(); rows.append(rows[0]); seen.add(1); counts["a"] = True
            return rows
        def fail(items): items.clear(); raise ValueError
        def keep(items): return lambda x: items.append(x)
        """,
        """
        inner, seen, counts = [2, 1], set(), {"a": 1}
        rows = [inner]
        assert change(rows, seen, counts=counts) is rows and rows[1] is inner
        assert inner == [1, 2] and seen == {1} and counts["a"] is True
        try: fail(inner)
        except ValueError: assert inner == []
        add = keep(inner); add(1); inner.append(2); add(3)
        assert inner == [1, 2, 3]
        """,
    ),
    "callbacks": (
        """
        import functools
        from concurrent.futures import ThreadPoolExecutor
        def memo(f): return functools.wraps(f)(functools.cache(f))
        def attempt(f):
            try: return f()
            except KeyError: return "caught"
        def spread(f, xs): return list(ThreadPoolExecutor(4).map(f, xs))
        def tell(listener): listener.heard += 1; return listener.reply(2)
        """,
        """
        calls = []
        @memo
        def fib(n): calls.append(n); return n if n < 2 else fib(n - 1) + fib(n - 2)
        assert fib(20) == 6765 and len(calls) == 21 and fib.__name__ == "fib"
        assert attempt(lambda: {}[1]) == "caught"
        assert spread(abs, (-x for x in range(3))) == [0, 1, 2]
        assert spread(str, [1]) == ["1"]
        class Listener:
            heard = 0
            def reply(self, x): return x * 2
        one = Listener()
        assert tell(one) == 4 and one.heard == 1
        """,
    ),
    "library values": (
        "def same(x): return x",
        """
        from collections import *
        import datetime as d, decimal, fractions, pathlib, math
        for value in [Counter("aab"), OrderedDict(a=1), deque([1], 3), defaultdict(list, a=[1]),
                      decimal.Decimal("1.10"), fractions.Fraction(1, 3), 1j, range(3), b"\\xff",
                      d.datetime(2020, 1, 2, tzinfo=d.timezone.utc), d.timedelta(1), -0.0, ...,
                      pathlib.Path("a"), bytearray(b"a"), "\\ud83d\\ude00", int, object(), len]:
            assert same(value) == value and repr(same(value)) == repr(value), value
        assert same(10 ** 5000) == 10 ** 5000 and math.isnan(same(math.nan))
        loop = []; loop.append(loop)
        assert same(loop)[0] is loop
        """,
    ),
    "subclasses of builtins": (
        """
        import collections, enum
        P = collections.namedtuple("P", "x y")
        class Level(enum.IntEnum): LOW = 1
        class Color(enum.Enum): RED = 1; BLUE = 2
        class Bag(list):
            def total(self): return sum(self)
        class Recent(collections.OrderedDict): pass
        def keys(): return {"a": 1}.keys()
        def groups(): return collections.defaultdict(lambda: 7)
        """,
        """
        assert P(1, 2) == (1, 2) and P(1, 2).y == 2 and isinstance(P(1, 2), tuple)
        assert Level.LOW == 1 and Level.LOW.name == "LOW" and Color(1) is Color["RED"] != Color.BLUE
        assert [c.value for c in Color] == [1, 2]
        bag = Bag([1]); bag.append(2)
        assert bag == [1, 2] == bag and bag.total() == 3 and isinstance(bag, list)
        assert Recent(a=1) == {"a": 1} and keys() == {"a"} and groups()[0] == 7
        """,
    ),
    "printing and input": (
        "def greet(): print('hi', input())",
        """
        import contextlib, io, sys
        before, sys.stdin = sys.stdin, io.StringIO("you\\n")
        with contextlib.redirect_stdout(io.StringIO()) as out: greet()
        sys.stdin = before
        assert out.getvalue() == "hi you\\n"
        """,
    ),
    "async and with": (
        """
        import asyncio, contextlib
        async def double(x): await asyncio.sleep(0); return 2 * x
        async def ticks(): yield 1
        @contextlib.contextmanager
        def quiet():
            try: yield 5
            except KeyError: pass
        """,
        """
        import asyncio
        async def main(): return await asyncio.gather(double(1)), [x async for x in ticks()]
        assert asyncio.run(double(2)) == 4 and asyncio.run(main()) == ([2], [1])
        with quiet() as five: raise KeyError
        assert five == 5
        """,
    ),
    "files and globals": (
        "n = 0\nimport math\ndef shout(p):\n global n; n += 1; return open(p).read().upper()",
        """
        with open("note", "w") as file: file.write("a")
        assert n == 0 and shout("note") == "A" and n == 1 and math.isclose(1, 1)
        """,
    ),
    "processes": (
        "import multiprocessing as m\ndef f():\n with m.get_context('fork').Pool(2) as p:\n"
        "  return p.map(abs, [-1])",
        "assert f() == [1]",
    ),
    "numpy": (
        "import numpy as np\ndef double(a): a *= 2; return a.sum(), a.T",
        """
        import numpy as np
        a = np.array([[1., 2.]])
        total, turned = double(a)
        assert total == 6 and np.allclose(a, [[2, 4]]) and turned.shape == (2, 1)
        """,
    ),
    "long linked list": (
        REVERSE,
        """
        head = chain(range(3000))
        assert list(values(reverse(head))) == list(range(3000))[::-1] and head.next is None
        """,
        NODE,
    ),
    "a setup class written again": (
        "class Node:\n def __init__(s, value, next=None): s.value, s.next = value, next\n"
        "def one(): return Node(1)",
        "assert isinstance(one(), Node) and list(values(one())) == [1]",
        NODE,
    ),
    "setup classes extended and raised": (
        """
        class Square(Shape):
            def area(self): return 4
        def fail(): raise Broken(Unit.CM, Pair(1, 2))
        """,
        """
        assert isinstance(Square(), Shape) and Square().area() == 4
        try: fail()
        except Broken as error: assert error.args[0] is Unit.CM and error.args[1].b == 2
        """,
        """
        import abc, collections, enum
        class Shape(abc.ABC):
            @abc.abstractmethod
            def area(self): pass
        class Broken(Exception): pass
        class Unit(enum.Enum): CM = 1
        Pair = collections.namedtuple("Pair", "a b")
        """,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_as_in_one_process(grade, name):
    code, tests, setup = map(textwrap.dedent, (*CASES[name], "")[:3])
    if name != "processes":  # which would fork the test runner
        exec(f"{setup}\n{code}\n{tests}", {"__name__": __name__})
    result = grade(code, tests, setup=setup)
    assert (result.passed, result.reason) == (True, "")


ATOMS = st.none() | st.booleans() | st.integers() | st.text() | st.binary()
VALUES = st.recursive(
    ATOMS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(ATOMS, inner),
    max_leaves=8,
)


@given(VALUES)
def test_values_cross_both_ways_unchanged(grade, value):
    code = f"def swap(x): return repr(x), {value!r}"
    tests = f"v = {value!r}\nseen, back = swap(v)\nassert seen == repr(v) == repr(back)"
    assert grade(code, tests).passed


def test_values_that_nobody_kept_stop_being_sent(grade):
    """Otherwise each call would cost as much as all the earlier ones, and this would time out."""
    tests = "cases = [[[n]] * 50 for n in range(2000)]\nassert all(f(c) == c[0] for c in cases)"
    assert grade("def f(rows): return list(rows[0])", tests).passed
