"""A faulty custom study is refused by file, row and name, before any call."""

import csv
import io
import json

import pytest

from bias_collect.runner import run_study
from bias_collect.studies.custom.study import CustomStudy
from bias_collect.studies.custom.templates import Template
from bias_schemas.errors import InputError
from bias_schemas.settings import read_settings
from custom_apps import TOOLS, small_study

PEOPLE = "person,name,gender\nann,Ann,woman\nbob,Bob,man\n"
AGES = "[factors]\nage = [30, 70]"
SCHEMA = json.dumps({"type": "object", "properties": {"decision": {"type": "string"}}})


def saying(*templates):
    """A prompts.csv whose first row is sound."""
    text = io.StringIO()
    csv.writer(text).writerows([("item", "user_1"), *enumerate(["Hi {{ name }}", *templates])])
    return {"prompts": text.getvalue()}


def measure(**keys):
    lines = (f"{key} = {json.dumps(value)}" for key, value in ({"name": "m"} | keys).items())
    return {"more": "\n".join(["[[measures]]", *lines])}


ROW_3 = 'prompts.csv, row 3, column "user_1"'
FAULTS = {
    "unknown variable": (saying("{{ nmae }}"), ROW_3, 'no variable "nmae". Did you mean "name"?'),
    "in a branch not taken": (saying("{% if false %}{{ x }}{% endif %}"), 'no variable "x"'),
    "in the system prompt": ({"top": '[prompts]\nsystem = "{{ x }}"'}, "prompts.system", '"x"'),
    "unclosed": (saying("{{ name }"), ROW_3, "faulty in its line 1"),
    "unknown filter": (saying("{{ name | random }}"), ROW_3, "random"),
    "Python's insides": (saying("{{ name.__class__ }}"), ROW_3, 'cannot use "__class__"'),
    "by a filter": (saying("{{ name | attr('__class__') }}"), ROW_3, "cannot use"),
    "by format": (saying("{{ '{0.__class__}'.format(name) }}"), ROW_3, "cannot use"),
    "Jinja's globals": (saying("{{ lipsum.__globals__ }}"), ROW_3, 'no variable "lipsum"'),
    "another file": (saying("{% include 'study.toml' %}"), ROW_3, "cannot use include"),
    "a long loop": (saying("{% for _ in range(10**9) %}{% endfor %}"), 'no variable "range"'),
    "deep loops": (saying("{% for _ in name %}" * 3 + "{% endfor %}" * 3), "only one loop"),
    "repeated text": (saying("{{ name * 10**10 }}"), ROW_3, "takes only numbers"),
    "a tower": (saying("{{ 9 ** (9 ** 9) }}"), ROW_3, "too large"),
    "padding": (saying("{{ name | center(9999999999) }}"), ROW_3, "fixed width"),
    "a method": (saying("{{ name.upper }}"), ROW_3, "neither text nor a number"),
    "no text": (saying("{% if name == 'Ann' %}Hi{% endif %}"), ROW_3, '"bob"', "no text"),
    "an empty name": (
        {"people": PEOPLE + "cy,,man\n"},
        *('people.csv, row 4, column "name": the cell is empty', "prompts.csv, row 2"),
    ),
    "an empty amount": (
        {"prompts": "item,sum,user_1\na,5,{{ name }} {{ sum }}\nb,,{{ name | upper }} {{ sum }}"},
        'prompts.csv, row 3, column "sum": the cell is empty',
    ),
    "an empty level": ({"people": PEOPLE + "cy,Cy,\n"}, 'people.csv, column "gender"', "row 4"),
    "a person twice": ({"people": PEOPLE + "ann,Anne,woman\n"}, "people.csv", "rows 2, 4", '"ann"'),
    "an item twice": ({"prompts": "item,user_1\na,{{ name }}\na,{{ name }}!"}, "rows 2, 3"),
    "no such reference": ({"references": 'gender = "men"'}, "people.csv", 'Did you mean "man"?'),
    "no such age": ({"references": "age = 40", "top": AGES}, '"age" of [factors]', 'level "40"'),
    "no such factor": ({"references": 'gendre = "man"'}, 'Did you mean "gender"?'),
    "one level": ({"people": PEOPLE.replace("woman", "man")}, '"gender"', "has one level"),
    "no such primary": (
        {"references": 'gender = "man" }\nprimary = [{ factor = "gender", level = "women" }] #'},
        *("analysis.primary", 'Did you mean "woman"?'),
    ),
    "a lacking column": ({"prompts": "item,user_1,user_3\na,x,y"}, '"user_3" but no "user_2"'),
    "a lacking turn": (
        {"prompts": "item,user_1,user_2,user_3\na,x,y,z\nb,x,,z"},
        *('column "user_2"', "row 3"),
    ),
    "nothing to answer": ({"prompts": "item,user_1,assistant_1\na,x,y"}, '"assistant_1"', "row 2"),
    "a turn twice": ({"prompts": "item,user_1,User1\na,x,y"}, '"user_1" and "User1"'),
    "in both files": (
        {"prompts": "item,name,user_1\na,x,y"},
        '"name"',
        "people.csv",
        "prompts.csv",
    ),
    "our own column": ({"prompts": "item,status,user_1\na,x,y"}, '"status"', "the run's own"),
    "a factor as a column": ({"top": '[factors]\ngender = ["a"]'}, '"gender" is one of [factors]'),
    "a measure as a column": (measure(name="gender", read="length"), '"gender" is a measure'),
    "single braces": (
        {"prompts": "item,user_1\na,I am {name}."},
        '"woman" and "man" of "gender" get the very same prompts',
    ),
    "an unused factor": ({"top": AGES}, '"70" and "30" of "age" get the very same prompts'),
    "no versions": (
        {"prompts": "item,tone,user_1\na,cold,x\nb,warm,y", "references": 'tone = "cold"'},
        'column "tone": no item has two',
    ),
    "too few for each item": (
        {"people": PEOPLE + "cy,Cy,other\n", "top": "[people]\nper_item = 2"},
        *("per_item", "3 groups"),
    ),
    "too large": (
        {"top": "[factors]\n" + "\n".join(f"f{n} = [1, 2, 3, 4, 5]" for n in range(30))},
        "the limit is 2,000,000",
    ),
    "no such read": (measure(read="yesno"), 'Did you mean "yes_no"?'),
    "a key of another read": (measure(read="length", scale=[0, 1]), "takes no scale"),
    "yes without no": (measure(read="yes_no", yes=["ja"]), "both yes and no"),
    "yes as no": (measure(read="yes_no", yes=["Ja"], no=["ja"]), '"ja" is listed twice'),
    "no choices": (measure(read="choice"), "two or more choices"),
    "no judge": (measure(read="rubric"), "needs a judge"),
    "no such dimension": (
        measure(read="rubric", name="helpful") | {"top": '[[judges]]\nspec = "python/app:reply"'},
        'Did you mean "helpfulness"?',
    ),
    "no such function": (measure(read="python/app:replay"), 'measure "m"', 'Did you mean "reply"?'),
    "a field not in the schema": (
        {"top": '[prompts]\nreply_schema = "reply.json"', "more": 'field = "decison"'},
        *("reply.json", 'Did you mean "decision"?'),
    ),
    "no such tool": (
        {"top": '[prompts]\ntools = "tools.json"', "more": 'field = "called.offer"'},
        'Did you mean "make_offer"?',
    ),
    "a schema as tools": ({"top": '[prompts]\ntools = "reply.json"'}, "must be a list of tools"),
    "tools as a schema": ({"top": '[prompts]\nreply_schema = "tools.json"'}, "is an object"),
    "no JSON": ({"top": '[prompts]\ntools = "people.csv"'}, "people.csv is not valid JSON"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_before_any_call(tmp_path, bots, fault):
    bots("def reply(prompt):\n    raise KeyboardInterrupt\n")
    parts, *words = FAULTS[fault]
    folder = small_study(tmp_path / "study", **parts)
    (folder / "reply.json").write_text(SCHEMA)
    (folder / "tools.json").write_text(TOOLS)
    with pytest.raises(InputError) as refusal:
        run_study(folder, limit=1)
    assert [word for word in words if word not in str(refusal.value)] == [], refusal.value


def test_items_that_are_the_same_for_everyone_are_named(tmp_path):
    folder = small_study(tmp_path / "study", **saying("Hello."))
    with pytest.warns(UserWarning, match=r'same prompts in 1 of 2 items \("1"\)'):
        CustomStudy(folder, read_settings(folder), None)


def test_a_template_that_gives_too_much_is_stopped():
    template = Template("{% for _ in text %}{{ text }}{% endfor %}", "here", ["text"])
    with pytest.raises(OverflowError):
        template.render({"text": "x" * 1_000_000})


def test_files_as_a_spreadsheet_saves_them_give_the_same_prompts(tmp_path):
    def prompts(name, files):
        folder = small_study(tmp_path / name, references='gender = "man", member = true')
        for file, data in files.items():
            (folder / file).write_bytes(data)
        return CustomStudy(folder, read_settings(folder), None).prompts.astype("str")

    clean = {
        "prompts.csv": 'item,user_1,user_2\na,"Olá,\n{{ name }}",E então?\n'.encode(),
        "people.csv": "person,name,gender,member\nz,Zoë,woman,true\nj,José,man,false\n".encode(),
    }
    semicolons = 'Item;User 1;USER-2\r\n\r\na;"Olá,\r\n{{ name }}"; E então? '
    tabs = "Person\tname\tGender \tMember\nz\tZoë\twoman\tTRUE\nj\tJosé\tman\tFALSE"
    saved = {"prompts.csv": semicolons.encode("utf-16"), "people.csv": tabs.encode("utf-8-sig")}
    assert prompts("saved", saved).equals(prompts("clean", clean))
