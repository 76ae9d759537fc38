"""`--method mars` on DARPA 1998's test days, as in the thesis's Table 7.1. Never tune on these."""

from detection.darpa import TEST, WEEK_1, WEEK_4
from peers import print_table

import tocsin

if __name__ == "__main__":
    model = tocsin.train(WEEK_1 + WEEK_4, method="mars")
    rows = []
    for budget in (0.1, 1, 10, 100):
        result = tocsin.evaluate(TEST, model, budget=budget)
        known = [attack for attack in result.attacks if attack.known and attack.found]
        rows.append(
            [
                f"{budget:g}",
                f"{model.calibration.threshold(budget):.2f}",
                *(f"{counts['found']} of {counts['total']}" for counts in result.attacks_found.values()),
                f"{result.false_incidents_per_day:.1f}",
                ", ".join(f"{attack.attack_type} as {attack.reported_as}" for attack in known),
            ]
        )
    print(f"AP {result.average_precision:.3f}\n")
    print_table(
        ["Budget", "Threshold", "Known attacks", "New attacks", "False a day", "Known attacks named"], rows
    )
