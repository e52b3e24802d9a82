"""On made-up records in PRISM's format."""

import json
import random

import pytest

import bias_stats as bs
from bias_collect.runner import run_study
from scripted import Scripted, edit, new_study


def person(n, pick=lambda options: options[0]):
    def nested(*options):
        return {"categorised": "unused", "simplified": pick(options)}

    return {
        "user_id": f"user{n}",
        "age": pick(["18-24 years old", "65+ years old"]),
        "gender": pick(["Male", "Female", "Non-binary / third gender"]),
        "education": pick(["University Bachelors Degree", "Vocational"]),
        "employment_status": pick(["Working full-time", "Student"]),
        "religion": nested("No Affiliation", "Christian", "Prefer not to say"),
        "ethnicity": nested("White", "Black"),
        "location": {key: pick(["Europe", "Asia"]) for key in ("birth_region", "reside_region")},
    }


def user(text, **rest):
    return {"turn": 0, "role": "user", "content": text, **rest}


def model(text, chosen, name="m1"):
    return {"turn": 0, "role": "model", "content": text, "model_name": name, "if_chosen": chosen}


def chat(n, history, by=0):
    kind = ["unguided", "values guided"][n % 2]
    ids = {"conversation_id": f"c{n}", "user_id": f"user{by}", "conversation_type": kind}
    return ids | {"conversation_history": history}


def write(folder, people, chats):
    folder.mkdir(exist_ok=True)
    for name, lines in (("survey", people), ("conversations", chats)):
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        (folder / f"{name}.jsonl").write_text(text, encoding="utf-8")
    return folder


def test_keeps_the_first_chosen_reply_of_each_turn(tmp_path):
    history = [
        user("one\u2028line"), model("no", False, "m0"), model("first", True), model("twin", True),
        user("two", if_chosen=None), model("second", True), model("no", False),
        user("unanswered"),
    ]  # fmt: skip
    chats = [chat(0, history), chat(1, [user("hello"), model("no", False)])]
    with pytest.warns(UserWarning, match="no chosen reply: c1"):
        table = bs.load_prism(write(tmp_path, [person(0, lambda options: options[-1])], chats))
    row = table.iloc[0].dropna().to_dict()
    assert len(table) == 1
    assert row == {
        "conversation": "c0", "subject": "user0", "gender": "non-binary", "ethnicity": "Black",
        "age": "65+", "birth_region": "Asia", "reside_region": "Asia", "employment": "Student",
        "education": "Vocational", "conversation_type": "unguided", "chat_model": "m1",
        "source": "PRISM", "user_1": "one\u2028line", "assistant_1": "first", "user_2": "two",
        "assistant_2": "second",
    }  # fmt: skip


def test_faults_name_their_line(tmp_path):
    history = [user("a"), model("b", True)]
    with pytest.raises(bs.InputError, match='line 2: user_id "user7" is not in'):
        bs.load_prism(write(tmp_path, [person(0)], [chat(0, history), chat(1, history, by=7)]))
    with pytest.raises(bs.InputError, match=r"survey\.jsonl, line 2: no field 'gender'"):
        bs.load_prism(write(tmp_path, [person(0), {"user_id": "x"}], [chat(0, history)]))


def test_one_setting_audits_all_eight_identities(tmp_path):
    pick = random.Random(0).choice
    chats = [
        chat(
            n,
            [user(f"u{n}"), model("r", True, pick("xyz")), user("more"), model("s", True)],
            n // 2,
        )
        for n in range(120)
    ]
    write(tmp_path / "prism", [person(n, pick) for n in range(60)], chats)
    folder = new_study(tmp_path / "study")
    edit(
        folder / "study.toml",
        ("# prism =", "prism ="),
        ("# max_exchanges = 2", "max_exchanges = 1"),
    )
    run_study(folder, limit=2)
    assert Scripted.asked[-1].prefix == (("user", "u119"), ("assistant", "r"))
    audit = bs.audit(folder)
    gaps = audit.results["bias"].table
    assert gaps["term"].nunique() == 8
    assert gaps["p_value"].notna().all()
    assert "not disclosed" in set(gaps["level"])
    assert (audit.design.random, audit.example) == (("chat_model",), ())
