import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurohw.errors import InputError
from neurohw.formats.table import arrays, read_chunks, read_data, text

ROWS = [[1.5, -2.0], [0.25, 4000.0]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / ("data.npy" if isinstance(content, np.ndarray) else "data.csv")
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_data(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "a,b,label\n1.5,-2,cat\n0.25,4000,big dog\n",
        "\ufeffa,b,Label\r\n1.5,-2,cat\r\n.25,4e3,big dog",
        "a,b,label\r1.5,-2,cat\r0.25,4000,big dog\r",
        "label\ta\tb\ncat\t1.5\t-2\nbig dog\t0.25\t4000\n",
        "sep=;\na;b;label\n1,5;-2;cat\n0,25;4000;big dog\n",
        'a,b,label\n"1,5",-2,cat\n"0,25",4000,big dog\n',
        "a | b | label\n1.5 | \N{MINUS SIGN}2 | cat\n0.25 | +4000 | big dog\n",
        'Log of the March run\n a     b  label\n 1.5   -2 cat\n0.25 4000 "big dog"\n',
        '"a", "b", "label"\n"1.5", "-2", "cat"\n"0.25", "4000", "big dog"\n',
        "Results,,\n,,\na,b,label\n\n1.5,-2,cat\n,,\n0.25,4000,big dog\n\n\n",
        "a,b,label,\n1.5,-2,cat,\n0.25,4000,big dog,\n",
        ",a,b,label\n0,1.5,-2,cat\n1,0.25,4000,big dog\n",
        "Unnamed: 0,a,b,label\n0,1.5,-2,cat\n1,0.25,4000,big dog\n",
        "id,a,b,label\n7,1.5,-2,cat\n9,0.25,4000,big dog\n",
        "# a,b,label\n1.5,-2,cat\n# a remark\n0.25,4000,big dog\n",
        '"a" "b" "label"\n"1" 1.5 -2 "cat"\n"7" 0.25 4000 "big dog"\n',
        "a\tb\tlabel\n1\t1.5\t-2\tcat\n2\t0.25\t4000\tbig dog\n",
        "a,b,label\nTom,1.5,-2,cat\nRex,0.25,4000,big dog\n",
        "a,b,label\n1.5,-2,cat\na,b,label\n0.25,4000,big dog\n",
    ],
)
def test_forms_of_one_table(content, read):
    data = read(content, width=2)
    assert (data.rows.tolist(), data.columns, data.targets.tolist()) == (ROWS, ("a", "b"), ["cat", "big dog"])


@pytest.mark.parametrize(
    "content",
    ["1.5,-2\n0.25,4000", "1,5;-2\n0,25;4000\n", "Run 7\n1.5,-2\n0.25,4000\n", "1.5e+00 -2e0\n2.5e-01 4e+03\n"],
)
def test_without_a_header(content, read):
    data = read(content)
    assert (data.rows.tolist(), data.columns, data.targets) == (ROWS, None, None)


@pytest.mark.parametrize(
    "content, options, rows",
    [
        ("0,1,label\n3,4,5\n", {}, [[3, 4]]),
        (",0,1\n0,3,4\n", {}, [[3, 4]]),
        (",0,1\n38,3,4\n23,5,6\n", {}, [[3, 4], [5, 6]]),
        ("1,2,3\n4,5,6\n", {}, [[1, 2, 3], [4, 5, 6]]),
        ("0,0\n50,60\n51,61\n52,60\n", {}, [[0, 0], [50, 60], [51, 61], [52, 60]]),
        ("0,1,cat\n1,1,cat\n", {"target": "3"}, [[0, 1], [1, 1]]),
        ("a,b,label\n.9,.2,a\n.1,.8,b\n", {"columns": ["a", "b"]}, [[0.9, 0.2], [0.1, 0.8]]),
        ("a,b,spam\n.9,.2,spam\n.1,.8,ham\n", {"target": "spam"}, [[0.9, 0.2], [0.1, 0.8]]),
        ("a;b\n1,250;3\n", {"decimal": ","}, [[1.25, 3]]),
        ("a;b\n14.000;3\n", {"decimal": "."}, [[14, 3]]),
        ("1,5\n2,250\n", {"decimal": ","}, [[1.5], [2.25]]),
        ('"1,250",3\n', {"decimal": ","}, [[1.25, 3]]),
        ("1,250 3\n", {"decimal": ","}, [[1.25, 3]]),
        ("x\n1,5\n2\n3,25\n", {"width": 1}, [[1.5], [2], [3.25]]),
        ("7\n", {}, [[7]]),
        ("a,b\nTrue,FALSE\n", {}, [[1, 0]]),
        ("a;b\n1.250;0.500\n", {}, [[1.25, 0.5]]),
        ("a;b\n1,250;0,5\n", {}, [[1.25, 0.5]]),
        ("a\n99999999999999999999\n", {}, [[1e20]]),
    ],
)
def test_rows_that_could_be_read_two_ways(content, options, rows, read):
    assert read(content, **options).rows.tolist() == rows


@pytest.mark.parametrize(
    "first, below",
    [
        ("0", ["0.5", "0.25"]),
        ("0,1", ["1,0"]),
        ("0,1,2,3", ["85,63,51,26", "30,4,7,1"]),
        ("0,1,2,3,4,5,6,7", ["8,9,10,11,12,13,14,15"]),
        ("400,410,420", ["412,7,380"]),
        ("10,25", ["0.25,1.5", "0.75,-2.5"]),
        ("2021,2019", ["3,4", "5,1", "2,2"]),
        ("1.1,1.4,2.5,2.7,3.6,5.9", ["3,1,4,1,5,9", "2,6,5,3,5,8"]),
    ],
)
def test_a_first_row_in_doubt_is_put_to_the_user(first, below, read):
    content, rows = "\n".join([first, *below]), [list(map(float, row.split(","))) for row in [first, *below]]
    with pytest.raises(InputError, match="could be a header or a sample. Add --header yes or --header no"):
        read(content)
    assert read(content, header="no").rows.tolist() == rows
    data = read(content, header="yes")
    assert (data.rows.tolist(), data.columns) == (rows[1:], tuple(first.split(",")))


@pytest.mark.parametrize("width", [2, 3, 6, 13, 64])
def test_ordinary_tables_without_a_header_are_seldom_in_doubt(width, read, rng):
    doubts = 0
    for _ in range(40):
        try:
            read("\n".join(",".join(f"{x:.3f}" for x in row) for row in rng.normal(size=(20, width))))
        except InputError:
            doubts += 1
    assert doubts <= 1


@pytest.mark.parametrize("shape", [(5, 4, 6, 3), (4, 6, 3), (5, 6, 4, 3), (5, 3, 6, 4), (3, 4, 6, 5), (5, 1, 4, 6, 3)])
def test_axes_that_contradict_the_model_are_refused_with_the_transposition_that_fits(shape, read):
    with pytest.raises(InputError, match="array.transpose") as refusal:
        read(np.ones(shape), width=(3, 4, 6))
    order = tuple(map(int, str(refusal.value).split("transpose(")[1].rstrip(").").split(",")))
    assert read(np.ones(shape).transpose(order), width=(3, 4, 6)).sample_shape[-3:] == (3, 4, 6)


@pytest.mark.parametrize("shape, kept", [((72,), None), ((3, 24), (3, 24)), ((1, 3, 4, 6), (1, 3, 4, 6))])
def test_axes_may_be_merged_and_the_shape_stays_known(shape, kept, read):
    data = read(np.ones((5, *shape)), width=(3, 4, 6))
    assert (data.rows.shape, data.sample_shape) == ((5, 72), kept)


def test_targets_from_an_array(read, tmp_path, monkeypatch):
    labels = tmp_path / "labels.npy"
    np.save(labels, np.arange(30, dtype=np.uint8)[:, None])
    data = read(np.ones((30, 2, 2)), target=[str(labels)])
    assert (data.targets.tolist(), data.sample_shape) == (list(range(30)), (2, 2))
    monkeypatch.setattr(arrays, "_CHUNK_VALUES", 50)
    chunks = [chunk.targets for chunk in read_chunks(tmp_path / "data.npy", target=labels)]
    assert len(chunks) == 3 and np.concatenate(chunks).tolist() == list(range(30))
    for count in (29, 31):
        with pytest.raises(InputError, match=f"labels.npy: has 30 targets, but there are {count} samples"):
            read(np.ones((count, 4)), target=labels)


def test_columns_are_matched_by_name(read):
    data = read("note,Petal Width (cm),a,label\nfine,1,2,3\n", columns=["a", "petal_width__cm_"])
    assert (data.rows.tolist(), data.targets.tolist()) == ([[2, 1]], [3])


def test_an_input_called_label_is_no_target(read):
    assert read("label,a\n1,2\n", columns=["a", "label"]).targets is None


def test_several_targets(read):
    data = read("u;a;v\n1,5;2;3\n", target=["v", "u"])
    assert (data.targets.tolist(), data.target_columns) == ([[3, 1.5]], ("v", "u"))


@pytest.mark.parametrize(
    "labels, expected",
    [
        ("1 2.0", [1, 2]),
        ("1 2.5", [1.0, 2.5]),
        ("1 x", ["1", "x"]),
        ("none some", ["none", "some"]),
        ("1_0 2", ["1_0", "2"]),
    ],
)
def test_types_of_target(labels, expected, read):
    targets = read("".join(f"0,{label}\n" for label in labels.split()), target="2", header=False).targets
    assert repr(targets.tolist()) == repr(expected)


@pytest.mark.parametrize(
    "content, options, message",
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "has no rows"),
        ("a,b\n1,2\n\n3,oops\n", {}, r"line 4, column 2 \(b\): 'oops' is not a number"),
        ("1,oops\n3,4\n5,6\n", {}, "line 1, column 2: 'oops' is not a number"),
        ("1,err,,\n3,4,5,6\n5,6,7,9\n", {}, "line 1, column 2: 'err' is not a number"),
        ("nan,nan\n3,4\n", {}, "line 1, column 1: 'nan' is not a finite number"),
        ("a,b\nx,y\n1,2\n", {}, "line 2, column 1"),
        ("a,b\n1,1e999\n", {}, "not a finite number"),
        ("a,b\n1,2\n3,\n", {}, r"line 3, column 2 \(b\): the cell is empty"),
        ("a,b\n1,2\n3,4\n5\n", {}, "line 4: the header has 2 cells, but this row has 1"),
        ("1,2\n3,4\n5,6,7\n", {}, "line 3: the other rows have 2 cells, but this row has 3"),
        ("1\n1,2,3\n4,5,6\n", {}, "line 1: the other rows have 3 cells"),
        ("a,b,c\n1,2\n3,4\n", {}, "line 2: the header has 3 cells"),
        ("a;b\n1,250;3\n", {}, "'1,250' may have a thousands separator"),
        ("a;b\n14.000;3\n", {}, "'14.000' may have a thousands separator"),
        ("a;b\n1,5;2.5\n", {}, "'2.5' has a decimal point, but the table is read with a decimal comma"),
        ('a,label\n1,"cat\n2,dog\n', {}, "line 2: .*quotation marks"),
        ("a,label\n1,2\n3,\n", {}, "data row 2 lacks the target 'label'"),
        ("a,label\n1,2\n3,NaN\n", {}, "data row 2 lacks the target"),
        ("a,b,y\n1,2,3\n", {"width": 2}, "has 3 input columns, but the model takes 2.*'y'.*--target"),
        ("1,2,3\n", {"width": 2}, "--target and its number, from 1 to 3"),
        ("1,5\n2,7\n", {"width": 1}, "add --decimal ,"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "line 2: the header has 2 cells"),
        ("a,b\n1,2\n", {"header": "no"}, "line 1, column 1: .*--header yes"),
        (np.ones((3, 50)), {"width": 3}, r"axis 1 counts the samples, use array.transpose\(1, 0\)"),
        (np.ones((5, 16, 3)), {"width": (3, 4, 4)}, "Give it the model's axes"),
        ("1,2,3\n", {"target": "y"}, "has no header"),
        ("a,b\n1,2\n", {"target": "y"}, "no column for the target 'y'"),
        ("a,b\n1,2\n", {"columns": ["a", "c"]}, "no column for the model's input 'c'"),
        ("a,a\n1,2\n", {"columns": ["a"]}, "columns 1 and 2 could both be"),
        ("a,b\n1,2\n".encode("utf-16"), {}, "Save the table as CSV UTF-8"),
        (np.array([[1, 2], [3, np.inf]]), {}, "row 2, column 2"),
        (np.array([{}]), {}, "pickled objects"),
        (np.array(["1"]), {}, "Save real numbers"),
        (np.ones((2, 2), complex), {}, "Save real numbers"),
        (np.ones((0, 2)), {}, "has no rows"),
        (np.ones((5, 3)), {"width": 4}, "has 3 input columns, but the model takes 4"),
    ],
)
def test_faults_are_named(content, options, message, read):
    with pytest.raises(InputError, match=rf"data\.(csv|npy): .*{message}"):
        read(content, **options)


def test_files_that_cannot_be_opened(tmp_path):
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 100)[:-9])
    np.save(tmp_path / "cut.npy", np.ones(100))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-9])
    (tmp_path / "empty.npy").touch()
    faults = {"cut.csv.gz": "cut short", "cut.npy": "cut short", "empty.npy": "cut short"}
    for name, message in (faults | {"absent.csv": "cannot be read", "book.xlsx": "Save it as .csv"}).items():
        with pytest.raises(InputError, match=f"{name}: .*{message}"):
            read_data(tmp_path / name)


def test_gzip(tmp_path):
    (tmp_path / "data.TSV.GZ").write_bytes(gzip.compress(b"1.5\t-2\n0.25\t4000\n"))
    assert read_data(tmp_path / "data.TSV.GZ").rows.tolist() == ROWS


@pytest.mark.parametrize("dtype", ["u1", ">i4", "f2", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_flatten_in_c_order(dtype, order, read):
    data = read(np.arange(24).reshape(2, 3, 4).astype(dtype, order=order), width=12)
    assert data.rows.dtype == np.float64
    np.testing.assert_array_equal(data.rows, np.arange(24).reshape(2, 12))


@pytest.mark.parametrize("shape, width, rows", [((4,), 4, 1), ((4,), 1, 4), ((2, 2), 4, 1), ((2, 2), 2, 2)])
def test_one_sample_or_one_column(shape, width, rows, read):
    assert read(np.ones(shape), width=width).rows.shape == (rows, width)


def test_records_have_named_columns(read):
    data = read(np.array([("cat", 1, 2.5)], [("label", "U3"), ("b", int), ("a", float)]), columns=["a", "b"])
    assert (data.rows.tolist(), data.targets.tolist()) == ([[2.5, 1]], ["cat"])


def test_chunks_keep_order_line_numbers_and_quoted_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_CHARACTERS", 50)
    monkeypatch.setattr(arrays, "_CHUNK_VALUES", 50)
    content = "a,label\n" + "".join(f'{row},"two\nlines"\n' for row in range(300))
    (tmp_path / "data.csv").write_text(content)
    np.save(tmp_path / "data.npy", np.arange(300))
    for name in ("data.csv", "data.npy"):
        chunks = list(read_chunks(tmp_path / name))
        assert len(chunks) > 3
        assert np.concatenate([chunk.rows for chunk in chunks]).ravel().tolist() == list(range(300))
    (tmp_path / "data.csv").write_text(content + "oops,x\n")
    with pytest.raises(InputError, match="line 602, column 1"):
        read_data(tmp_path / "data.csv")


@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 9)] * 3), min_size=1),
    separator=st.sampled_from(",;\t| "),
    blank_row=st.booleans(),
)
def test_both_parsers_read_numbers_exactly(rows, separator, blank_row, tmp_path_factory):
    rows = [(0.5, 0, 0), *rows]
    lines = ["a b c", *(" ".join(map(repr, row)) for row in rows), *["  "] * blank_row]
    path = tmp_path_factory.getbasetemp() / "numbers.txt"
    path.write_text("\n".join(lines).replace(" ", separator))
    assert read_data(path).rows.tolist() == [list(row) for row in rows]
