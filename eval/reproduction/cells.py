"""What a table of miss rates is made of: cells, the models behind them, and their data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Subset:
    """A `split` of one of the papers' data sets, with its printed number of `frames`.

    protocol, published:
        For a test set: its rules, and the names of its published labels, best first.
    labels:
        Labels that the download lacks, and that only the user can supply.
    red, matched_to:
        The red channel stands in for thermal; thermal gets the histogram of another subset.
    """

    name: str
    split: str
    frames: int
    protocol: str = ""
    published: tuple[str, ...] = ()
    labels: str = ""
    red: bool = False
    matched_to: "Subset | None" = None

    @property
    def dataset(self) -> str:
        """The kind of download, such as ``kaist``."""
        return self.name.partition("-")[0]

    @property
    def in_red(self) -> "Subset":
        """Such as CaltechR for Caltech."""
        return replace(self, red=True)

    def __str__(self) -> str:
        return self.name + "-red" * self.red + "-matched" * bool(self.matched_to)


@dataclass(frozen=True)
class Model:
    """A `recipe` trained on some `data`, from the models that it `needs`, by their roles.

    `flip` is None where the recipe decides.
    """

    recipe: str
    data: Subset
    flip: bool | None = None
    needs: tuple[tuple[str, "Model"], ...] = ()

    def chain(self) -> Iterator["Model"]:
        """All models that this one rests on, earliest first, and then itself."""
        for _, earlier in self.needs:
            yield from earlier.chain()
        yield self

    def __str__(self) -> str:
        own = f"{self.recipe} on {self.data}" + " with flipping" * bool(self.flip)
        earlier = "; ".join(str(model) for _, model in self.needs)
        return f"{own}, from ({earlier})" if earlier else own


@dataclass(frozen=True)
class Cell:
    """One `printed` miss rate in percent: that of a `model` on a `test` set.

    published:
        The name of the authors' own detections.
    quoted:
        The work that the figure is taken from, if the paper only quotes it.
    also:
        Another value that the paper prints for the same thing, and where.
    nms_overlap:
        Another overlap than the recipe's.
    mean_of:
        The cells that this one averages, in place of a test set.
    """

    row: tuple[str, ...]
    column: str
    printed: float
    test: Subset | None = None
    model: Model | None = None
    published: str = ""
    quoted: str = ""
    also: tuple[float, str] | None = None
    remark: str = ""
    nms_overlap: float | None = None
    mean_of: tuple["Cell", ...] = ()

    @property
    def label(self) -> str:
        """Its row and column in words."""
        return ", ".join(filter(None, [*self.row, self.column]))

    @property
    def experiment(self) -> object:
        """What two cells share if they print one result twice."""
        return self.model or self.published or self.label, self.test, self.nms_overlap


@dataclass(frozen=True)
class Table:
    """The `cells` printed at one place of a paper. `headings` stand above the rows' labels."""

    name: str
    source: str
    subject: str
    headings: tuple[str, ...]
    cells: tuple[Cell, ...]
    remark: str = ""

    def name_of(self, cell: Cell) -> str:
        """Such as ``thesis-7.7/cvc/conv3``."""
        labels = filter(None, [*cell.row, cell.column])
        words = (re.sub(r"[^a-z0-9]+", "-", label.lower()).strip("-") for label in labels)
        return "/".join([self.name, *words])


def rpn(spectrum: str, *data: Subset, flip: bool = False) -> Model:
    """The ``vis`` or ``ir`` RPN trained on each of `data` in turn. `flip` is for the last."""
    start = rpn(spectrum, *data[:-1]) if data[:-1] else None
    return finetuned(spectrum, data[-1], start, flip=flip)


def finetuned(spectrum: str, data: Subset, start: Model | None, flip: bool = False) -> Model:
    """An RPN that starts from another, of either spectrum, or else from ImageNet."""
    return Model(f"rpn-{spectrum}", data, flip, (("start", start),) if start else ())


def fusion(block: int, visible: Model, thermal: Model) -> Model:
    """Two RPNs, fused after this block of convolutions and trained on their own data again."""
    needs = ("visible", visible), ("thermal", thermal)
    return Model(f"conv{block}-fusion", visible.data, visible.flip, needs)


def with_forest(net: Model) -> Model:
    """A fusion RPN with its boosted forest."""
    return Model(f"{net.recipe}-bdf", net.data, needs=(("rpn", net),))
