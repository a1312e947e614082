from judgekit_core import Answer


def answer(question):
    if question == "crash":
        raise ValueError("no answer")
    return Answer(question.upper(), context=["A passage."])
