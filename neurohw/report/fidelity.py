"""How closely the hardware follows the model, in words."""

from neurohw.fixed.fidelity import Fidelity
from neurohw.fixed.integer import IntegerNetlist
from neurohw.fixed.judge import Measure
from neurohw.report.text import counted, listed, percent


def describe_measure(measure: Measure, fidelity: Fidelity) -> str:
    asked = "" if measure.asked is None else f" (asked: {100 * measure.asked:g}%)"
    if fidelity.method == "later steps":
        return f"{percent(measure.value)}{asked} over {counted(fidelity.samples, 'time step')}"
    rows = counted(fidelity.rows, "held-back row" if fidelity.method == "held-back rows" else "row")
    low, high = map(percent, measure.rows_interval)
    return (
        f"{percent(measure.value)}{asked} on {rows} and {fidelity.samples - fidelity.rows:,} blends of them\n"
        f"{percent(measure.rows)} on the rows alone (95% interval: {low} to {high})"
    )


def describe_function(fidelity: Fidelity, design: IntegerNetlist) -> str:
    count = len(design.outputs)
    return {
        "class": "a classifier that gives the class",
        "scores": f"a classifier that gives {counted(count, 'score')}",
        "ranking": f"a classifier that gives {counted(count, 'score')}, right only in their ranking",
        "values": f"a function that gives {counted(count, 'value')}",
    }[fidelity.output]


def fidelity_facts(fidelity: Fidelity, design: IntegerNetlist) -> dict[str, str]:
    facts = {}
    if fidelity.exact:
        facts["formats"] = "all follow from the model and the options; none was chosen"
    if fidelity.agreement:
        facts["agreement"] = describe_measure(fidelity.agreement, fidelity)
    if fidelity.error:
        facts["RMS error"] = describe_measure(fidelity.error, fidelity)
    if fidelity.accuracy_drop:
        facts["accuracy drop"] = describe_measure(fidelity.accuracy_drop, fidelity)
    if accuracy := fidelity.accuracy:
        rows = counted(accuracy.rows, "labelled row")
        facts["accuracy"] = f"{percent(accuracy.hardware)} on {rows} (float model: {percent(accuracy.model)})"
    if fidelity.method:
        clipping = [f"{percent(each.clipped / each.values)} of {each.net}" for each in fidelity.clipping]
        facts["clipping"] = listed(clipping) or "none on the data"
    return facts
