"""One mock judge for judgekit and the peers alike. It fails an output that says WRONG.

    mock_judge.py LATENCY

Prints its address, and then for each line of input the number of calls since the last.
"""

import json
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from mock_provider import MockProvider, Reply, verdict


def answer(seen):
    """The verdict, in the form that the caller's prompt or tools ask for."""
    asked = json.dumps(seen.body)
    passed = "WRONG" not in asked
    if "evidence" in json.dumps(seen.body.get("response_format")):
        return verdict(passed)
    if "GRADE:" in asked:
        return f"Compared. GRADE: {'C' if passed else 'I'}"
    fields = json.dumps({"reason": "Compared.", "pass": passed, "score": int(passed)})
    if tools := seen.body.get("tools"):
        function = {"name": tools[0]["function"]["name"], "arguments": fields}
        calls = [{"id": "1", "type": "function", "function": function}]
        message = {"role": "assistant", "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        return Reply(None, merge={"choices": [choice]})
    return fields


with MockProvider(answer, float(sys.argv[1])) as mock:
    print(mock.base_url(), flush=True)
    for _ in sys.stdin:
        print(len(mock.seen), flush=True)
        mock.seen.clear()
