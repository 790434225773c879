"""Cropping, shifting and resampling of the time axis."""

from tests.helpers import from_letters, to_letters


def test_time_transformations_match_hand_worked_examples():
    seqs = from_letters(".AAB.BB", "..ABB", "..CC")
    assert to_letters(seqs.window(2, 5)) == ["AAB.", ".ABB", ".CC"]
    assert to_letters(seqs.trim()) == ["AAB.BB", ".ABB", ".CC"]
    assert to_letters(seqs.trim("shortest")) == [".AAB", "..AB", "..CC"]
    assert (
        to_letters(seqs.treat_missing(leading="drop"))
        == to_letters(seqs.realign())
        == ["AAB.BB", "ABB", "CC"]
    )
    assert to_letters(seqs.treat_missing(inner="drop")) == [".AABBB", "..ABB", "..CC"]
    assert to_letters(seqs.coarsen(2)) == ["AABB", ".AB", ".C"]
    assert to_letters(seqs.coarsen(2, within_period="last")) == ["ABBB", ".BB", ".C"]
    assert to_letters(seqs.refine(2).coarsen(2)) == to_letters(seqs)
    assert to_letters(seqs.realign(time=[4, 3, 4])) == ["B.BB", "ABB", "C"]
    realigned = seqs.realign(state="B", before=4)
    assert (to_letters(realigned), realigned.times[0]) == (["..AAB.BB", "...ABB"], -4)
    assert realigned.notes == ("Left out 1 sequence never in 'B': id 2.",)
