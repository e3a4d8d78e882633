import re

import pytest

pytestmark = [pytest.mark.engine, pytest.mark.extended]


def test_debug_still_shows_each_resources_lines_in_order(project):
    with (project.root / "__main__.py").open("a", encoding="utf-8") as program:
        program.write("import pulumi\npulumi.log.debug('my own line')\n")
    shown = project.pulumi("preview", "-s", "dev", "--debug", "--diff").stdout
    count = int(re.search(r"(\d+) to create", shown)[1])
    assert shown.count("registering resource:") == count
    assert shown.rindex("registering resource:") < shown.index("my own line") < shown.rindex("registration successful")


FAILING_TRANSFORM = """import pulumi, adfkit.platform
def innermost():
    return {}["owner"]
def nested(depth):
    return nested(depth - 1) if depth else innermost()
pulumi.runtime.register_resource_transform(lambda args: nested(10))
adfkit.platform.run()
"""


def test_an_error_in_a_transform_shows_the_line_that_raised_it(project):
    (project.root / "__main__.py").write_text(FAILING_TRANSFORM, encoding="utf-8")
    assert "line 3, in innermost" in project.pulumi("preview", "-s", "dev", check=False).stdout
