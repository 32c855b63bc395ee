"""Jinja reports a missing macro only when the branch that calls it is rendered, so imports are checked statically."""

from jinja2 import Environment, nodes

from app.core.resources import TEMPLATES_DIRECTORY


def list_defined_names(template):
    macro_names = {macro.name for macro in template.find_all(nodes.Macro)}
    return macro_names | {name.name for name in template.find_all(nodes.Name) if name.ctx == "store"}


def test_imported_macros_exist():
    templates = {
        path.relative_to(TEMPLATES_DIRECTORY).as_posix(): Environment().parse(path.read_text(encoding="utf-8"))
        for path in TEMPLATES_DIRECTORY.rglob("*.html")
    }
    imports = [
        (template_name, statement.template.value, name if isinstance(name, str) else name[0])
        for template_name, template in templates.items()
        for statement in template.find_all(nodes.FromImport)
        for name in statement.names
    ]
    missing_imports = [
        (template_name, source_name, name)
        for template_name, source_name, name in imports
        if name not in list_defined_names(templates[source_name])
    ]
    assert imports
    assert missing_imports == []
