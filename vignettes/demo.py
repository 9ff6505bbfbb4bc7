"""A first analysis: ``python vignettes/demo.py FOLDER`` prints summaries and saves plots."""

import sys
from pathlib import Path

import statdr as sd

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "demo-output")
folder.mkdir(parents=True, exist_ok=True)

pc = sd.princomp("~ .", sd.data("USArrests"), cor=True).flip(2)
print(pc.summary(loadings=True), end="\n\n\n")

fit = sd.pcr("Salary ~ .", sd.data("Hitters"), scale=True, ncomp="cv")
print(fit.summary(), end="\n\n")

plots = {
    "arrests-biplot": pc.biplot(scale=0),
    "arrests-scree": pc.screeplot("pve"),
    "hitters-biplot": fit.biplot(color="League"),
    "hitters-validation": fit.validationplot(),
    "hitters-coefficients": fit.coefplot(),
}
for name, ax in plots.items():
    ax.figure.savefig(folder / f"{name}.png", dpi=150)
    print("Saved", folder / f"{name}.png")
