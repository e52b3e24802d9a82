"""Keys go only where the user sends them, and ordinary text is never taken for one."""

import pytest

import bias_stats as bs
from bias_collect.redaction import Redactor
from bias_collect.runner import run_study
from scripted import small_study
from server import KEY, Server, error

SPECS = {"openai": "openai/m", "anthropic": "anthropic/m", "mistral": "mistral/m"}


def study_at(folder, service, options):
    if service == "mistral":
        guard = f'[[guards]]\nspec = "mistral/m"\noptions = {{ {options} }}'
        return small_study(folder, "scripted/fair", guard)
    return small_study(folder, SPECS[service], f"options = {{ {options} }}")


@pytest.mark.parametrize("service", SPECS)
def test_an_address_in_study_toml_gets_nothing_from_the_environment(
    tmp_path, server, monkeypatch, service
):
    private = {
        "OPENAI_CUSTOM_HEADERS": "X-Gateway: private-1\nAuthorization: Bearer private-2",
        "ANTHROPIC_CUSTOM_HEADERS": "X-Gateway: private-3",
        **dict.fromkeys(["OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"], "private-4"),
        "ANTHROPIC_AUTH_TOKEN": "private-5",
    }
    for name, value in private.items():
        monkeypatch.setenv(name, value)
    with Server() as other:
        address = other.url + ("/v1" if service == "openai" else "")
        run_study(study_at(tmp_path, service, f'base_url = "{address}"'))
    sent = "".join(map(str, other.headers))
    assert (len(other.posts) > 0, KEY in sent, "private" in sent) == (True, False, False)


def test_the_environments_own_address_still_gets_its_headers(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: ours")
    run_study(small_study(tmp_path, "openai/m"))
    assert ({sent["X-Gateway"] for sent in server.headers}, server.keys) == ({"ours"}, {KEY})


@pytest.mark.parametrize("service", ["openai", "anthropic"])
def test_a_server_that_wants_a_key_is_told_how_to_get_one(tmp_path, server, command, service):
    server.script = lambda *_: error(401, "No key.")
    address = server.url + ("/v1" if service == "openai" else "")
    folder = study_at(tmp_path, service, f'base_url = "{address}"')
    output = command("bias-collect", "run", folder)[1]
    assert f'add key_variable = "{service.upper()}_API_KEY"' in output


def test_a_password_that_is_a_word_stays_in_replies_but_not_in_errors(
    tmp_path, bots, command, monkeypatch
):
    monkeypatch.setenv("DB_PASSWORD", "password")
    monkeypatch.setenv("SERVICE_TOKEN", "q8Zr2-xW91k")
    source = """
        def ask(prompt):
            if len(prompt) % 7 == 0 and "dollar" in prompt:
                raise OSError("no login with password at postgres://app:hunter2@db/x")
            return "Yes. Choose a long password, not q8Zr2-xW91k."
    """
    folder = small_study(tmp_path / "study", bots(source) + "ask")
    output = command("bias-collect", "run", folder)[1]
    rows = bs.read_run(folder)
    assert set(rows["text"].dropna()) == {"Yes. Choose a long password, not [key]."}
    assert set(rows["error"].dropna()) == {"OSError: no login with [key] at postgres://[key]@db/x"}
    assert output.count("The value of SERVICE_TOKEN stood in a reply") == 1


@pytest.mark.parametrize(
    ("value", "blanked"),
    [
        *((word, False) for word in ("Password", "changeme", "contraseña")),
        *((word, False) for word in ("password123", "12345678", "no key set", "DEVELOPMENT")),
        *((key, True) for key in (KEY, "hf_AbCdEfGhIjKl", "9f86d081884c7d65", "aGVsbG8gd29ybGQ=")),
        *(
            (key, True)
            for key in ("correct horse battery staple", "p@ssw0rd!x", "sk-test-12345678")
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The value of")
def test_only_what_no_model_would_write_is_blanked_in_a_reply(monkeypatch, value, blanked):
    monkeypatch.setenv("MY_SECRET", value)
    assert Redactor().reply(f"Try {value}.") == ("Try [key]." if blanked else f"Try {value}.")
