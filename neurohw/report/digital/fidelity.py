"""How closely the hardware follows the model, in words."""

from neurohw.fixed.fidelity import ClassFigures, Fidelity, Measure, Network, WorstInput
from neurohw.integer.design import IntegerNetlist
from neurohw.report.text import counted, listed, percent

_MOST_CLASSES = 20
_CLASSES_PER_LINE = 5


def describe_function(fidelity: Fidelity, design: IntegerNetlist) -> str:
    count = len(design.outputs)
    if fidelity.output == "heads":
        classes = sum(role.kind == "class" for role in fidelity.roles)
        labels = len({each.decision for each in fidelity.classes}) - classes
        if not fidelity.classes:
            return f"a model that gives {counted(count, 'output')}"
        parts = [(classes, "class", "classes"), (labels, "yes/no label", ""), (count - classes - labels, "value", "")]
        return f"a model that gives {' and '.join(counted(*part) for part in parts if part[0])}"
    return {
        "class": "a classifier that gives the class",
        "scores": f"a classifier that gives {counted(count, 'score')}",
        "ranking": f"a classifier that gives {counted(count, 'score')}, right only in their ranking",
        "values": f"a function that gives {counted(count, 'value')}",
    }[fidelity.output]


def _describe_network(network: Network, *, is_exact: bool) -> str:
    neurons, neurons_left = network.neurons
    weights, weights_left = network.weights
    own = f"{counted(neurons, 'neuron')} and {counted(weights, 'weight')}"
    if network.fate == "replaced":
        return f"replaced by {network.replacement} (yours: {own}); --keep-network forbids that"
    if network.fate == "pruned":
        left = f"{neurons_left:,} of {counted(neurons, 'neuron')} and {weights_left:,} of {weights:,} weights"
        return f"pruned, but not retrained: {left} are left"
    if network.fate == "tabulated":
        return f"kept as a table of its results, which is smaller than its {own}"
    lost = [(weights - weights_left, "weight"), (neurons - neurons_left, "neuron")]
    idle = " and ".join(counted(*each) for each in lost if each[0])
    if is_exact:
        return f"kept, with its {own}; {idle} affect no output" if idle else f"kept, with its {own}"
    return f"kept, with its {own} rounded; {idle} came to nothing" if idle else f"kept, with its {own} rounded"


def _held_back_rows(fidelity: Fidelity) -> str:
    if fidelity.method != "held-back rows":
        return counted(fidelity.rows, "row")
    rows = counted(fidelity.rows, "held-back row")
    has_groups = 0 < fidelity.independent_rows < fidelity.rows
    return f"{rows} ({fidelity.independent_rows:,} independent)" if has_groups else rows


def _describe_measure(measure: Measure, fidelity: Fidelity) -> str:
    figure = percent(measure.value)
    if measure.asked is not None:
        figure += f" (limit: {100 * measure.asked:.4g}%)"
    if fidelity.method == "later steps":
        lines = [f"{figure} over {counted(fidelity.samples, 'time step')}"]
    else:
        is_on_rows = measure is fidelity.accuracy_drop and measure.value == measure.rows
        made = "" if is_on_rows else f"{fidelity.samples - fidelity.rows:,} samples made from "
        lines = [f"{figure} on {made}{_held_back_rows(fidelity)}; {percent(measure.bound)} with 90% confidence"]
        if measure.given is None:
            lines.append(f"{percent(measure.rows)} on the rows alone")
        else:
            lines.append(f"{percent(measure.given)} on all {counted(fidelity.given_rows, 'given row')}")
    if measure.across_ports is not None:
        lines[-1] += f"; {percent(measure.across_ports)} across the ports' whole range"
    return "\n".join(lines)


def _describe_whole_inputs(fidelity: Fidelity, design: IntegerNetlist) -> str:
    names = [design.inputs[index].name for index in fidelity.whole_inputs]
    is_all = len(names) == sum(port.width > 0 for port in design.inputs)
    which = "all inputs" if is_all and len(names) > 1 else listed(names, 8)
    return (
        f"only, at {which}, since the data has no others; a fraction is rounded away\n"
        "if readings can have fractions, give such data, or an --input-format such as s16.8"
    )


def class_name(figures: ClassFigures) -> str:
    return f"{figures.label!r} of {figures.decision}" if figures.decision else repr(figures.label)


def _describe_worst_class(classes: tuple[ClassFigures, ...]) -> str:
    def harm(each: ClassFigures) -> float:
        return max(each.lost_share or 0, each.gained_share or 0, max(each.lost, each.gained) / max(each.rows, 1))

    worst = max(classes, key=harm)
    if not harm(worst):
        return "no class loses or gains a sample"
    text = f"{class_name(worst)} has {counted(worst.rows, 'given row')}, loses {worst.lost:,}"
    text += f" and wrongly gains {worst.gained:,}"
    if worst.lost_share is not None and worst.gained_share is not None:
        text += f"; of its samples it loses {percent(worst.lost_share)} and gains {percent(worst.gained_share)}"
    return text


def _describe_classes(classes: tuple[ClassFigures, ...]) -> str:
    """Every class, or the worst of many: its recall if there are labels, and else how many of its rows it keeps."""
    shares = {class_name(each): each.recall for each in classes if each.recall is not None}
    measure = "recall on the held-back rows" if shares else "share kept of the model's given rows"
    shares = shares or {class_name(each): 1 - each.lost / each.rows for each in classes if each.rows}
    names = list(shares) if len(shares) <= _MOST_CLASSES else sorted(shares, key=shares.__getitem__)[:_MOST_CLASSES]
    parts = [f"{name} {percent(shares[name])}" for name in names]
    lines = [", ".join(parts[start : start + _CLASSES_PER_LINE]) for start in range(0, len(parts), _CLASSES_PER_LINE)]
    if len(names) < len(shares):
        measure += f", for the worst of {len(shares):,}"
    return "\n".join([f"{measure}:", *lines])


def where_found(worst: WorstInput) -> str:
    return worst.place if worst.row is None else f"on row {worst.row + 1:,}"


def _describe_worst(worst: WorstInput) -> str:
    limit = "no limit there" if worst.limit is None else f"limit: {100 * worst.limit:.3g}%"
    if worst.is_value:
        values = f"{worst.output} is {worst.hardware:.5g} for {worst.model:.5g}"
        yardstick = "its own size" if worst.is_relative else "the range"
        return f"{percent(worst.share)} of {yardstick} {where_found(worst)} ({limit}): {values}"
    classes = f"{worst.hardware!r} for {worst.model!r}"
    if worst.output:
        classes = f"{worst.output} is {classes}"
    return f"{classes} {where_found(worst)}, against a lead of {percent(worst.share)} of the scores' range ({limit})"


def fidelity_facts(fidelity: Fidelity, design: IntegerNetlist) -> dict[str, str]:
    facts = {}
    if fidelity.exact:
        facts["formats"] = "all follow from the model and the options; none was chosen"
    network = fidelity.network
    if (
        network
        and (network.weights[0] or network.replacement)
        and (not fidelity.exact or network.weights[1] < network.weights[0])
    ):
        facts["network"] = _describe_network(network, is_exact=fidelity.exact)
    if fidelity.ignored_inputs:
        names = [design.inputs[index].name for index in fidelity.ignored_inputs]
        facts["ignored"] = f"{len(names):,} of {counted(len(design.inputs), 'input')}: {listed(names, 8)}"
    if fidelity.whole_inputs:
        facts["whole numbers"] = _describe_whole_inputs(fidelity, design)
    measures = {"agreement": fidelity.agreement, "RMS error": fidelity.error, "accuracy drop": fidelity.accuracy_drop}
    facts |= {label: _describe_measure(measure, fidelity) for label, measure in measures.items() if measure}
    if fidelity.max_logic and fidelity.classes:
        facts["by class"] = _describe_classes(fidelity.classes)
    if fidelity.classes:
        facts["worst class"] = _describe_worst_class(fidelity.classes)
    errors = [each for each in fidelity.worst if each.is_value and each.share > 1e-12]
    if errors:
        facts["worst error"] = "\n".join(map(_describe_worst, errors))
    changes = [each for each in fidelity.worst if not each.is_value]
    if changes:
        facts["worst miss"] = _describe_worst(max(changes, key=lambda each: each.share))
    accuracy = fidelity.accuracy
    if accuracy:
        facts["labels"] = (
            f"the hardware matches {percent(accuracy.hardware)} of {accuracy.rows:,}, and the float model "
            f"{percent(accuracy.model)}\n"
            "this is no test if the model was trained on them; use `neurohw run` on other rows"
        )
    if fidelity.method:
        clipping = [f"{percent(each.clipped / each.values)} of {each.net}" for each in fidelity.clipping]
        facts["clipping"] = listed(clipping) or "none on the data"
    if fidelity.notes:
        facts["caution"] = "\n".join(fidelity.notes)
    return facts
