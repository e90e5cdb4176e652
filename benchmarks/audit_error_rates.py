"""How often the default audit passes a 98% model, and a 96% one, with and without paying for its twelve looks."""

from harness.audit.plan import Design
from harness.stats.sequential import agreement_chances, paired_chances

design = Design()
SCHEDULES = {
    "one look": ([design.n], [design.alpha]),
    "12 looks, not paid for": (design.sizes, [design.alpha] * design.looks),
    "12 looks, paid for": (design.sizes, design.alphas),
}
for name, looks in SCHEDULES.items():
    for truth in (0.98, 0.96):
        agreement = agreement_chances(truth, design.threshold, *looks)[0]
        # The reviewer is 98% right, and errs independently of the model.
        paired, equivalent = paired_chances(truth * 0.02, 0.98 * (1 - truth), design.margin, *looks)
        print(f"{name}, {truth:.0%} model: agreement {agreement:.1%}, paired {paired:.1%}, equivalent {equivalent:.1%}")
