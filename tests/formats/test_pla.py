import numpy as np
import pytest

from neurohw.errors import InputError
from neurohw.formats.pla import read_pla
from neurohw.networks.logic import count_gates
from neurohw.sim.golden import simulate
from tests.reference_logic import all_rows, matches

HEAD = ".i 2\n.o 1\n"
EXAMPLE = "# half adder\n.i 2\n.o 2\n.ilb a b\n.ob sum carry\n.type fr\n.p 4\n00 00\n01 10\n10 10\n11 01\n.e\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, **limits):
        (tmp_path / "c.pla").write_text(text, encoding="utf-8")
        return read_pla(tmp_path / "c.pla", **limits)

    return read_text


def test_names_and_values(read):
    netlist = read(EXAMPLE)
    assert (netlist.input_columns, netlist.output_columns) == (("a", "b"), ("sum", "carry"))
    assert simulate(netlist, all_rows(2)).tolist() == [[0, 0], [1, 0], [1, 0], [0, 1]]


def test_other_spellings_of_a_row(read):
    assert read(".i 3\n.o 2\n1 2 0|43\n011 01\n") == read(".i 3\n.o 2\n1-0 10\n01101\n")
    assert read(HEAD + ".type fr\n01 1\n00 3\n") == read(HEAD + ".type fr\n01 1\n00 0\n")


def test_a_title_and_wrapped_lines(read):
    wrapped = "half adder\n.i 2\n.o 2\n.ilb a\n b\n.ob\nsum\ncarry\n.type fr\n.p 4\n00\n00\n0\n1 10\n101\n0\n11 01\n"
    assert read(wrapped) == read(EXAMPLE)


@pytest.mark.parametrize("kind", ["f", "fd", "fr", "fdr", "r", "dr"])
@pytest.mark.parametrize("inputs", [3, 7, 24])
def test_random_tables_of_each_type(read, rng, kind, inputs):
    rows = all_rows(inputs) if inputs < 10 else rng.integers(2, size=(3000, inputs))
    odds = [0.1, 0.1, 0.8] if inputs > 10 else None
    # The first three inputs differ between rows, so that no two rows conflict.
    cubes = [f"{number:03b}" + "".join(rng.choice(list("01-"), inputs - 3, p=odds)) for number in range(7)]
    values = rng.choice(list("0011-~"), (len(cubes), 4))
    lines = "".join(f"{cube} {''.join(row)}\n" for cube, row in zip(cubes, values, strict=True))
    results = simulate(read(f".i {inputs}\n.o 4\n.type {kind}\n{lines}"), rows)
    hits = np.column_stack([matches(cube, rows.T, len(rows)) for cube in cubes])
    on, free, off = (hits @ (values == symbol) & (letter in kind) for letter, symbol in zip("fdr", "1-0", strict=True))
    assert results[on if "f" in kind else ~(off | free)].all()
    assert not results[off if "r" in kind else ~(on | free)].any()


def test_dont_cares_are_used(read):
    assert count_gates(read(HEAD + "01 1\n10 1\n")) == 2
    assert count_gates(read(HEAD + "01 1\n10 1\n11 -\n")) == 1
    assert count_gates(read(HEAD + ".type fr\n01 1\n10 1\n00 0\n")) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1 1\n", "line 3: the row '1 1' is malformed"),
        (HEAD + "1 11\n", "line 3: .* malformed"),
        (".i 3\n.o 1\n1 1\n0 1\n", "line 3: the row '1 1' is malformed"),
        (HEAD + "11\n01 1\n", "line 3: .* malformed"),
        (HEAD + ".ilb a\n11 1\n", "line 3: there are 1 names"),
        (HEAD + "1x 1\n", "line 3: .* malformed"),
        (HEAD + "11 x\n", "line 3: .* malformed"),
        (HEAD + ".p 2\n11 1\n", "line 3: .p promises 2 rows, but there are 1"),
        (HEAD + ".phase 0\n", "line 3: the directive '.phase' is not supported"),
        (HEAD + ".type x\n", "line 3: the type 'x'"),
        (HEAD + ".i 2\n", "line 3: .i is also on line 1"),
        (HEAD + ".ilb a\n", "line 3: there are 1 names, but line 1 asks for 2"),
        (HEAD + ".ilb a a\n", "line 3: 'a' is listed 2 times"),
        (HEAD + ".e\n11 1\n", "line 4: the file goes on"),
        (HEAD + ".type fr\n00 0\n1- 1\n-1 0\n", "line 5: this row sets 'y0' to 1 where line 6 sets it to 0"),
        (".i 1000000000\n.o 1\n", "line 1: .* too large"),
        pytest.param(".i 100\n.o 1\n" + f"{'1' * 100} 1\n" * 2001, "line 1: the table is too large", id="long"),
        (".i two\n.o 1\n", "line 1: .i needs one whole number"),
        ("11 1\n", "line 1: the table has no .i line"),
        ("", "has no .i line"),
    ],
)
def test_bad_files(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_damaged_file_is_read_or_refused_with_a_line(read, rng):
    outcomes = set()
    for _ in range(400):
        characters = list(EXAMPLE)
        for place in rng.integers(len(characters), size=rng.integers(1, 3)):
            characters[place] = rng.choice([*"01-~|.#\\ \n9é²", ""])
        try:
            outcomes.add(simulate(netlist := read("".join(characters)), np.zeros(netlist.input_size)).ndim)
        except InputError as error:
            outcomes.add("line " in str(error) and "refused")
    assert outcomes == {1, "refused"}
