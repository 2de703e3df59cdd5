import socket
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from tests.scripted import install_tiny
from tests.server.conftest import client_for


def request(user, url):
    """The window must go on running while another program waits for it."""
    messages = [{"role": "user", "content": "From outside"}]
    with ThreadPoolExecutor(1) as pool, client_for(url) as client:
        reply = pool.submit(client.chat.completions.create, model="tiny", messages=messages)
        user.wait(reply.done)
    return reply.result().choices[0].message.content


def switch(user, on):
    user.menu("Settings…")
    user.field("Server").setChecked(on)
    user.field("Port").setValue(0)
    user.click("Save", user.dialog())


def test_the_switch_shares_the_loaded_model_and_no_chat(user, script):
    script.replies = ["In the window", "To the program", "In the window again"]
    user.ask("A private question")
    switch(user, on=True)
    user.sees("Serving")
    url = user.window.workspace.serving.url
    assert request(user, url) == "To the program"
    assert "private" not in script.prompt
    assert user.ask("And now?").reply.toPlainText() == "In the window again"
    assert len(script.engines) == 1 and len(user.chats()) == 1

    switch(user, on=False)
    with pytest.raises(openai.APIConnectionError):
        request(user, url)


def test_a_port_in_use_is_told_at_the_start(launch, paths):
    install_tiny(paths)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert launch(serve=True, server_port=taken.getsockname()[1]).sees("is in use")
