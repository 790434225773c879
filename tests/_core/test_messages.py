import pickle

import pytest

import lifecourse as lc
from lifecourse._core.errors import collect_warnings, warn
from lifecourse._core.messages import Argument, Message, join_messages
from lifecourse._core.runtime.parallel import run_blocks


def format_option(argument):
    return f"--{argument.parameter}"


def test_nested_messages_keep_arguments_and_leave_user_text_unchanged():
    user_text = "k=3 {x}"
    inner = Message(t"{Argument('sheet', 'a')} has {user_text!r}")
    message = join_messages("; ", [t"{inner}, {0.256:.0%}", Argument("k")])
    assert message == "sheet='a' has 'k=3 {x}', 26%; k="
    assert message.render(format_option) == "--sheet has 'k=3 {x}', 26%; --k"


def test_error_keeps_its_structure_when_pickled():
    error = lc.InputError(t"{Argument('k', 9)} is too large.", hint=t"Lower {Argument('k')}.")
    restored = pickle.loads(pickle.dumps(error))
    assert str(restored) == "k=9 is too large. Lower k=."
    assert restored.hint == "Lower k=."
    assert restored.message.arguments == [Argument("k", 9), Argument("k")]


def test_warnings_are_collected_from_worker_threads():
    with collect_warnings() as messages:
        run_blocks(warn, ["a", "b", "c"], description="Warning")
    assert sorted(messages) == ["a", "b", "c"]
    with pytest.warns(lc.LifecourseWarning, match="after") as caught:
        warn("after")
    assert caught[0].filename == __file__
