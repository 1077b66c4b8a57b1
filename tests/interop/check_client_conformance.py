"""Holds the results of the suite's client scenarios to more than its exit code does.

It fails on a warning, on a scenario that checked nothing, and on a client that failed where it
was not meant to refuse. Usage: check_client_conformance.py FOLDER NUMBER_OF_SCENARIOS
"""

import json
import re
import sys
from pathlib import Path

# The suite runs these without requiring them.
LEFT_OUT = [
    "dpop",
    "dpop-nonce",
    "wif-jwt-bearer",
    "json-schema-2020-12-preservation",
]
REFUSALS = [
    "scope-retry-limit",
    "resource-mismatch",
    "metadata-issuer-mismatch",
    "iss-supported-missing",
    "iss-wrong-issuer",
    "iss-unexpected",
    "iss-normalized",
    "sep-2640-client-verify-digest",
    "sep-2640-client-verify-size",
    "sep-2640-client-verify-frontmatter",
]

problems = []
names = []
for report in sorted(Path(sys.argv[1]).rglob("checks.json")):
    name = re.sub(r"-\d{4}-\d\d-\d\dT.*", "", report.parent.name)
    if name in LEFT_OUT:
        continue
    names.append(name)
    checks = json.loads(report.read_text())
    problems += [
        f"{name}: {check['status']}: {check['id']}: {check.get('errorMessage')}"
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    ]
    if all(check["status"] != "SUCCESS" for check in checks):
        problems.append(f"{name} checked nothing")
    complaint = report.with_name("stderr.txt").read_text()
    if bool(complaint) != (name in REFUSALS):
        problems.append(f"{name}: the client said {complaint!r}")
if len(names) != int(sys.argv[2]):
    problems.append(f"{len(names)} scenarios ran: {names}")
if problems:
    sys.exit("\n".join(problems))
print(f"{sys.argv[2]} client scenarios, with no failure or warning")
