"""Finds the globals that the tests can only have defined for the candidate, and shares them.

They hold no answer and no verdict. There are four kinds:

- A variable that is set to literals, unconditionally, and read only in assertions that name nothing
  else, as in `count = 0; add(); assert count == 1`.
- A constant that the tests read only as an argument to the candidate, a modulus or a tolerance.
  The candidate gets a copy, and so cannot change what the tests read.
- A function that the tests never use themselves, such as LeetCode's `isBadVersion`.
- A class that only stores its arguments, such as `TreeNode`, or an empty exception class.
"""

import ast
import builtins
import re
from collections.abc import Iterator

SOLUTION = "<solution>"  # not an identifier, so that no program can rebind it
OFFER = "<offer>"
_LOOKUPS = {"eval", "exec", "globals", "locals", "vars"}
_ASSERT_METHOD = re.compile(
    "assert(?:(?:Not|Almost|List|Dict|Set|Count)?Equal|True|False|(?:Not)?In|IsNone|Greater|Less)"
)
_MODULUS = re.compile(r"(?i:mod|modulo|modulus|prime)|M|P")  # `%` also formats text
_RUNS_TESTS = re.compile(r"(?i)test|check|main|run|set_?up|tear_?down")


def share(tree: ast.Module, wanted: set[str], subjects: set[str], setup: str) -> ast.Module:
    """Rewrite the tests to set those of the wanted names that qualify as `solution.name`.

    `subjects` are the names that mean the candidate's, although a builtin or `setup` has them.
    """
    assignments = list(_literal_assignments(tree))
    harmless = {assignment.targets[0] for assignment in assignments}
    nodes = list(ast.walk(tree))
    bound = {name.id for name in names_in(tree) if not isinstance(name.ctx, ast.Load)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    neutral = vars(builtins).keys() - bound - subjects
    for claim in claims(tree):
        is_and = isinstance(claim, ast.BoolOp) and isinstance(claim.op, ast.And)
        for part in ast.iter_child_nodes(claim) if is_and else [claim]:
            names = [name for name in names_in(part) if name.id not in neutral]
            if len({name.id for name in names}) == 1:
                harmless.update(names)
    for node in nodes:
        if isinstance(node, ast.Assert) and node.msg:  # evaluated only once the test has failed
            harmless.update(names_in(node.msg))
    mentioned = {name.id for name in names_in(tree)}
    private = {name.id for name in names_in(tree) if name not in harmless}
    unused = set() if private & _LOOKUPS else wanted - private
    trusted = bound | vars(builtins).keys() | set(re.findall(r"\w+", setup)) | set(_defined(tree))
    given = harmless | set(_inputs(tree, trusted - subjects))
    constants = wanted - unused - {name.id for name in names_in(tree) if name not in given}
    for assignment in assignments:
        if (name := ast.unparse(assignment.targets[0])) in unused:
            assignment.targets = [_attribute(name)]
    for place, node in reversed(list(enumerate(tree.body, 1))):
        match node:
            case ast.Assign([ast.Name(name)], value) if name in constants and node in assignments:
                if not private & _LOOKUPS:
                    offer = ast.Call(ast.Name(OFFER, ast.Load()), [ast.Constant(name), value], [])
                    tree.body.insert(place, ast.copy_location(ast.Expr(offer), node))
        if (isinstance(node, ast.ClassDef) and node.name in wanted and _only_stores(node)) or (
            isinstance(node, ast.FunctionDef)
            and node.name in unused - mentioned
            and not (node.decorator_list or _RUNS_TESTS.match(node.name))
        ):
            export = ast.Assign([_attribute(node.name)], ast.Name(node.name, ast.Load()))
            tree.body.insert(place, ast.copy_location(export, node))
    return ast.fix_missing_locations(tree)


def claims(tree: ast.AST) -> Iterator[ast.expr]:
    """What each `assert` statement tests, and the arguments of each unittest assertion."""
    for node in ast.walk(tree):
        match node:
            case ast.Assert(test):
                yield test
            case ast.Call(ast.Attribute(ast.Name("self"), method), arguments):
                if _ASSERT_METHOD.fullmatch(method):
                    yield ast.Tuple(arguments, ast.Load())


def names_in(tree: ast.AST) -> list[ast.Name]:
    """Every use of a variable in the tree."""
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name)]


def _attribute(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(SOLUTION, ast.Load()), name, ast.Store())


def _defined(tree: ast.Module) -> Iterator[str]:
    """The tests' classes and coroutines, and what they import other than from `solution`."""
    for node in ast.walk(tree):
        match node:
            case ast.ClassDef(name) | ast.AsyncFunctionDef(name):
                yield name
            case ast.ImportFrom(module, aliases) if module != "solution":
                yield from (alias.asname or alias.name for alias in aliases)


def _inputs(tree: ast.Module, trusted: set[str]) -> Iterator[ast.expr]:
    """The arguments of the candidate's functions, the moduli and the tolerances."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name), arguments, keywords) if trusted.isdisjoint((name, "*")):
                yield from (*arguments, *(keyword.value for keyword in keywords))
            case ast.BinOp(_, ast.Mod(), ast.Name(name) as modulus) if _MODULUS.fullmatch(name):
                yield modulus
            case ast.Compare(ast.Call(ast.Name("abs")), [ast.Lt() | ast.LtE()], [tolerance]):
                yield tolerance


def _literal_assignments(tree: ast.Module) -> Iterator[ast.Assign]:
    """Those to a global, at the top level of the tests or of a test or set-up function."""
    bodies = [(tree.body, {name.id for name in names_in(tree)})]
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name.lower().startswith(("test", "setup")):
            declared = {n for s in node.body if isinstance(s, ast.Global) for n in s.names}
            bodies.append((node.body, declared))
    for body, allowed in bodies:
        for statement in body:
            match statement:
                case ast.Assign([ast.Name(name)], value) if name in allowed and not names_in(value):
                    yield statement


def _only_stores(kind: ast.ClassDef) -> bool:
    """Whether it has special methods and fields alone, and its constructor computes nothing."""
    for member in kind.body:
        match member:
            case ast.FunctionDef("__init__", arguments, body):
                given = {argument.arg for argument in arguments.args} | {"super"}
                used = {name.id for line in body for name in names_in(line)}
                if len(arguments.args) < 2 or not used <= given:
                    return False
            case ast.FunctionDef(name) if name in ("__repr__", "__str__", "__eq__", "__lt__"):
                pass
            case ast.Pass() | ast.Expr() | ast.AnnAssign(value=None | ast.Constant(None | 0)):
                pass
            case _:
                return False
    return all(ast.unparse(base).endswith(("Error", "Exception", "object")) for base in kind.bases)
