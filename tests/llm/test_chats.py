import json

from mobility.llm import Model
from mobility.llm.chats import chat_of
from mobility.llm.messages import Call, Dialect, Message, Reply, Request
from mobility.llm.wire import write_request
from mobility.tracing.events import ModelCalled

LOOK = Call("look", '{\n"at": "Bar (old)"}', "call_4_0")
SO_FAR = (
    Message("system", "Rank."),
    Message("user", "Ann"),
    Message("assistant", "", (Call("near", "{}", "a"),)),
    Message("tool", "A bar.", call_id="a"),
)


def chat(api, reply):
    body = write_request(Model("m", "http://127.0.0.1:9"), Request(SO_FAR, ()), Dialect(api))
    tool = {"name": "look", "parameters": {}}
    body["tools"] = [{"type": "function"} | ({"function": tool} if api == "chat" else tool)]
    return chat_of(ModelCalled("retrieval", json.dumps(body), Reply(reply).raw, "", None, None, 0))


def test_both_apis_give_the_same_chat_with_the_reply_as_it_came():
    reply = Message("assistant", "I will look(closely).", (LOOK, Call("finish", "{}")))
    assert chat("responses", reply) == chat("chat", reply)
    last = chat("chat", reply)["messages"][-1]
    assert last["content"] == reply.text
    assert [tuple(call["function"].values()) for call in last["tool_calls"]] == [
        ("look", LOOK.arguments),
        ("finish", "{}"),
    ]


def test_words_stay_words():
    said = chat("chat", Message("assistant", "Home (surely)"))["messages"][-1]
    assert said == {"role": "assistant", "content": "Home (surely)"}
