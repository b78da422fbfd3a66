from support.processes import run

SCRIPT = """
import gc, importlib, pkgutil
import stridewise.backends.cpu.codegen.main, stridewise.ir.dialects, stridewise.lowering.emit
from stridewise.ir.core import OPS
from stridewise.ir.support.dispatch import Dispatched

def import_all(package):
    for each in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(each.name)

import_all(stridewise.ir.dialects)
tables = [each for each in gc.get_objects() if type(each) is Dispatched and each._modules]
eager = [dict(table._rules) for table in tables]
found = [[table.rule_for(kind) for kind in OPS.values()] for table in tables]
import_all(stridewise.lowering), import_all(stridewise.backends.cpu)
assert found == [[table.rule_for(kind) for kind in OPS.values()] for table in tables]
for table, rules in zip(tables, eager):
    late = table._rules.keys() - rules.keys()
    assert not [kind for kind in late if rules.keys() & set(kind.__mro__)], "a base's rule hides it"
print(len(tables))
"""


def test_rules_that_are_imported_on_demand_are_found():
    done = run("-c", SCRIPT)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) >= 2
