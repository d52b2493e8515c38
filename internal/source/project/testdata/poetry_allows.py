"""Answer, for each constraint on standard input, which of the versions Poetry allows."""

import json
import sys

from poetry.core.constraints.version import Version, parse_constraint


def main() -> None:
    question = json.load(sys.stdin)
    versions = [Version.parse(text) for text in question["versions"]]
    constraints = [parse_constraint(text) for text in question["constraints"]]
    json.dump([[constraint.allows(version) for version in versions] for constraint in constraints], sys.stdout)


if __name__ == "__main__":
    main()
