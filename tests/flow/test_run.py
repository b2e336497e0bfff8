import tracemalloc

import numpy as np
import pandas
import pytest

import neurohw
from neurohw import Builder, InputError
from tests.small_models import COLUMNS, classifier, labelled_rows, write_csv


def test_engines_write_the_same_labels(built, table, tmp_path):
    results = {
        engine: neurohw.run(built, table, tmp_path / f"{engine}.csv", engine=engine)
        for engine in ("golden", "fixed", "verilog")
    }
    golden, fixed, verilog = ((tmp_path / f"{engine}.csv").read_text().split() for engine in results)
    assert golden == ["class", *labelled_rows()[1]]
    assert fixed == verilog
    assert results["golden"].accuracy == 1
    assert results["fixed"].accuracy == np.mean(np.array(fixed[1:]) == golden[1:]) > 0.97


def test_a_model_gives_its_own_values_and_the_class(table, tmp_path):
    neurohw.run(classifier(), table, tmp_path / "out.csv")
    written = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True, dtype=None)
    assert written.dtype.names == ("y0", "y1", "y2", "class")
    np.testing.assert_allclose(written["y0"] + written["y1"] + written["y2"], 1)
    assert written["class"].tolist() == labelled_rows()[1].tolist()


def test_accuracy_of_a_model_that_ends_in_an_arg_max(tmp_path):
    builder, (rows, _) = Builder(), labelled_rows()
    table = write_csv(tmp_path / "data.csv", [*COLUMNS, "kind"], rows, rows.argmax(axis=1))
    assert neurohw.run(builder.build(builder.argmax(builder.input("x", 3))), table, target="kind").accuracy == 1


def test_labels_that_are_not_the_models_classes_are_reported(built, tmp_path):
    rows, labels = labelled_rows()
    np.save(tmp_path / "labels.npy", labels)
    assert neurohw.run(built, rows, target=tmp_path / "labels.npy", engine="golden").accuracy == 1
    with pytest.raises(InputError, match="also an input"):
        neurohw.run(built, rows, tmp_path / "labels.npy", target=tmp_path / "labels.npy")
    np.save(tmp_path / "labels.npy", np.append(labels[1:], "yew"))
    result = neurohw.run(built, rows, target=tmp_path / "labels.npy")
    assert result.accuracy is None and "yew, which is not among the model's classes" in result.summary


def test_an_array_in_memory_is_held_to_the_models_axes():
    builder = Builder()
    netlist = builder.build(builder.input("x", (3, 4, 4)))
    with pytest.raises(InputError, match=r"transpose\(0, 3, 1, 2\)"):
        neurohw.run(netlist, np.ones((5, 4, 4, 3)))
    assert neurohw.run(netlist, np.ones((5, 3, 4, 4))).rows == 5


def test_columns_are_matched_by_name(built, tmp_path):
    rows, _ = labelled_rows()
    turned = write_csv(tmp_path / "turned.csv", COLUMNS[::-1], rows[:, ::-1])
    assert neurohw.run(built, turned).classes.tolist() == neurohw.run(built, rows).classes.tolist()


def test_columns_of_a_data_frame_are_matched_by_name(built):
    rows, labels = labelled_rows()
    frame = pandas.DataFrame(rows, columns=COLUMNS).assign(label=labels).iloc[:, ::-1]
    assert neurohw.run(built, frame, engine="golden").accuracy == 1
    with pytest.raises(InputError, match="no column for the model's input 'depth'"):
        neurohw.run(built, frame.drop(columns="depth"))


def test_every_clipped_input_is_reported(built):
    result = neurohw.run(built, [[1, 2, 3], [900, 2, 3], [900, 2, -900]])
    assert result.clipped == {"width": 2, "depth": 1}
    assert "'width' in 2 rows" in result.summary
    assert not neurohw.run(built, [[1, 2, 3]]).clipped


@pytest.mark.parametrize("engine", ["golden", "fixed", "verilog"])
def test_state_carries_over_from_chunk_to_chunk(built_accumulator, engine, monkeypatch):
    monkeypatch.setattr("neurohw.flow.sources._VALUES_PER_CHUNK", 7)
    values = neurohw.run(built_accumulator, np.full((50, 1), 3), engine=engine).values
    assert values.ravel().tolist() == [min(3 * step, 127) for step in range(50)]


def test_memory_does_not_grow_with_the_rows(built, tmp_path):
    def peak(count):
        rows = np.broadcast_to([1.0, 2.0, 3.0], (count, 3))
        tracemalloc.start()
        try:
            assert neurohw.run(built, rows, tmp_path / "out.npy").rows == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400_000) * 1.5 > peak(2_000_000)


def test_engine_must_suit_the_source(built):
    with pytest.raises(InputError, match="needs a build"):
        neurohw.run(classifier(), [[1, 2, 3]], engine="fixed")
    with pytest.raises(InputError, match="no engine 'spice'"):
        neurohw.run(built, [[1, 2, 3]], engine="spice")


def test_the_data_is_never_replaced(built, table):
    before = table.read_bytes()
    with pytest.raises(InputError, match="also an input"):
        neurohw.run(built, table, table)
    assert table.read_bytes() == before


def test_values_are_compared_with_the_target(built_accumulator, tmp_path):
    table = write_csv(tmp_path / "steps.csv", ["x", "wanted"], [1, 1, 1, 1], [0, 1, 2, 9])
    assert neurohw.run(built_accumulator, table, target="wanted").target_error == 3
