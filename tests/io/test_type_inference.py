import numpy as np
import pytest

import lifecourse as lc


@pytest.mark.parametrize(
    "values",
    [
        ["007", "7"],
        ["1.1", "1.10"],
        ["1e5", "12E3"],
        ["12345678901234567891", "1"],
        ["+41", "41"],
        ["true", "false"],
        ["None", "NA"],
    ],
)
def test_type_inference_changes_no_value(read_content, values):
    for repeat_count in (1, 9):  # repetitive columns are read as categories
        content = "id,x\n" + "".join(f"{value},A\n" for value in values * repeat_count)
        assert read_content(content)["id"].tolist() == values * repeat_count


def test_numbers_are_parsed_unless_the_decimal_mark_is_ambiguous(read_content):
    table = read_content('a,b,c,d\n9007199254740993,NA,"1,234.5",1.5e-3\n2,3,7,-.5\n')
    assert table["a"].tolist() == [9007199254740993, 2]
    np.testing.assert_array_equal(table[["b", "c", "d"]], [[np.nan, 1234.5, 0.0015], [3, 7, -0.5]])
    assert read_content("a;b\n1.234;0,5\n2;1\n")["a"].tolist() == [1234, 2]
    ambiguous = "w;t\n1,234;A\n2;B\n"
    with pytest.raises(lc.InputError, match="decimal=','"):
        lc.from_wide(read_content(ambiguous), "t", weights="w")
    assert read_content(ambiguous, decimal=",")["w"].tolist() == [1.234, 2]
    assert read_content("id,x\n1.10,A\n2.10,B\n", text="id")["id"].tolist() == ["1.10", "2.10"]


def test_large_table_is_categorical_and_gives_the_same_sequences(read_content, monkeypatch):
    content = "id,t1,t2\n" + "".join(
        f"{i},{'bA'[i % 2]}x,{['Cx', 'bx', ''][i % 3]}\n" for i in range(60)
    )
    expected = lc.from_wide(read_content(content), "t1:t2").to_wide(categorical=True)
    monkeypatch.setattr("lifecourse.io.type_inference._COMPACT_CELL_COUNT", 10)
    assert read_content(content)["t2"].dtype == "category"
    assert lc.from_wide(read_content(content), "t1:t2").to_wide(categorical=True).equals(expected)
