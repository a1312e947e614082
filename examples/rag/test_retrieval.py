from pathlib import Path


def test_bm25_may_replace_word_overlap(judgekit):
    judgekit.check(Path(__file__).with_name("judgekit.toml"))
