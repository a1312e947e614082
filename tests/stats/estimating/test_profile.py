import pytest

from judgekit_stats.toolkit import profile_outputs

ENGLISH = "Your order will arrive on Monday, and you can track it in the app."


def differences(card, candidate):
    return list(profile_outputs(card).differences(profile_outputs(candidate)))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Die Bestellung kommt am Montag, und Sie können sie in der App verfolgen.", "German"),
        ("El pedido llega el lunes, y se puede seguir por la aplicación.", "Spanish"),
        ("Zamówienie dotrze w poniedziałek, można je śledzić w aplikacji.", "another language"),
        ("Заказ придёт в понедельник, его можно отследить в приложении.", "Cyrillic"),
        ("ご注文は月曜日に届きます。アプリで追跡できます。ありがとうございました。", "Japanese"),
        (" ".join([ENGLISH] * 4), "far longer"),
        ("Monday.", "far shorter"),
    ],
)
def test_plainly_unlike_outputs(text, found):
    [difference] = differences([ENGLISH] * 20, [text] * 12 + [ENGLISH] * 8)
    assert found in difference


def test_outputs_that_are_not_plainly_unlike():
    german = "Die Bestellung kommt am Montag, und Sie können sie in der App verfolgen."
    assert not differences([ENGLISH] * 20, [f"{ENGLISH} Thank you for waiting."] * 20)
    assert not differences([ENGLISH] * 18 + [german] * 2, [german] * 20)
    assert not differences([ENGLISH] * 20, [ENGLISH] * 19 + [german])
    assert not differences(["Paris"] * 20, ["It is the city of Paris."] * 20)
    assert profile_outputs([None, "", ENGLISH] * 5) is None


def test_real_systems_are_like_themselves_and_a_chat_model_is_unlike_fid(data, read_jsonl):
    outputs = {}
    for row in read_jsonl(data / "evouna/outputs.jsonl"):
        outputs.setdefault(row["system"], []).append(row["output"])
    assert not any(differences(texts[:100], texts[100:]) for texts in outputs.values())
    assert "far longer" in differences(outputs["fid"][:100], outputs["gpt4"])[0]
