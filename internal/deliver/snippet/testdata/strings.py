"""Reads a JSON list of Python programs, and prints the string constants of each."""

import ast
import json
import sys

found = []
for program in json.loads(sys.stdin.buffer.read()):
    nodes = ast.walk(ast.parse(program))
    found.append([n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)])
print(json.dumps(found))
