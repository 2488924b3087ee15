"""agent_clients.py URL runs clients on their defaults, and prints what each came to, as JSON.

Each client is asked for a text, a tool loop and a structured answer, plain and streamed.
"""

import asyncio
import json
import os
import sys
import traceback

import agents
import anthropic
import instructor
import openai
import pydantic
import pydantic_ai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from openai.types.responses import Response, ResponseStreamEvent

os.environ |= {"OPENAI_BASE_URL": sys.argv[1] + "/v1", "ANTHROPIC_BASE_URL": sys.argv[1]}
agents.set_tracing_disabled(True)
CAPITAL = "What is the capital of France?"
WEATHER = "What is the weather in Paris?"
EXTRACT = "Extract: Jason is 25 years old."
asked = []


class Person(pydantic.BaseModel):
    name: str
    age: int


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    asked.append(city)
    return "It is sunny and 23 degrees."


def user(text):
    return [{"role": "user", "content": text}]


# Each function yields the text, the end of the tool loop, and the Person.


async def with_openai(streams):
    client = openai.OpenAI()

    def ask(**fields):
        if not streams:
            return client.responses.parse(model="m", **fields)
        with client.responses.stream(model="m", **fields) as stream:
            return stream.get_final_response()

    # The package does not check what it gets, but its types say what the API promises.
    raw = client.responses.with_raw_response.create(
        model="m", input=CAPITAL, stream=streams, top_logprobs=1
    )
    if streams:
        for line in raw.http_response.iter_lines():
            if line.startswith("data: "):
                pydantic.TypeAdapter(ResponseStreamEvent).validate_json(line[6:], strict=True)
    else:
        Response.model_validate_json(raw.text, strict=True)
    yield ask(input=CAPITAL).output_text

    schema = pydantic.TypeAdapter(get_weather).json_schema()
    tools = [{"type": "function", "name": "get_weather", "parameters": schema}]
    tools[0]["description"] = get_weather.__doc__
    history = user(WEATHER) + ask(input=WEATHER, tools=tools).output
    result = get_weather(**json.loads(history[-1].arguments))
    history += [{"type": "function_call_output", "call_id": history[-1].call_id, "output": result}]
    yield ask(input=history, tools=tools).output_text
    yield ask(input=EXTRACT, text_format=Person).output_parsed


async def with_openai_agents(streams):
    for text, options in (
        (CAPITAL, {}),
        (WEATHER, {"tools": [agents.function_tool(get_weather)]}),
        (EXTRACT, {"output_type": Person}),
    ):
        agent = agents.Agent(name="a", **options)
        if streams:
            result = agents.Runner.run_streamed(agent, text)
            assert [event async for event in result.stream_events()]
        else:
            result = await agents.Runner.run(agent, text)
        yield result.final_output


async def with_anthropic(streams):
    client = anthropic.Anthropic()
    usual = {"model": "m", "max_tokens": 500}

    def ask(text, **fields):
        if not streams:
            return client.messages.parse(messages=user(text), **usual, **fields)
        with client.messages.stream(messages=user(text), **usual, **fields) as stream:
            return stream.get_final_message()

    message = ask(CAPITAL)
    anthropic.types.Message.model_validate(message.to_dict(), strict=True)
    counted = client.messages.count_tokens(model="m", messages=user(CAPITAL))
    assert (
        counted.input_tokens == message.usage.input_tokens + message.usage.cache_read_input_tokens
    )
    yield message.content[-1].text
    runner = client.beta.messages.tool_runner(
        messages=user(WEATHER), tools=[anthropic.beta_tool(get_weather)], stream=streams, **usual
    )
    yield runner.until_done().content[-1].text
    yield ask(EXTRACT, output_format=Person).parsed_output


async def with_pydantic_ai(streams, model):
    for text, options in (
        (CAPITAL, {}),
        (WEATHER, {"tools": [get_weather]}),
        (EXTRACT, {"output_type": Person}),
    ):
        agent = pydantic_ai.Agent(model, **options)
        if streams:
            async with agent.run_stream(text) as result:
                output = await result.get_output()
        else:
            output = (await agent.run(text)).output
        yield output


async def with_langchain(streams, kind, **options):
    model = kind(model="m", streaming=streams, **options)
    yield model.invoke(CAPITAL).text
    agent = create_agent(model, [get_weather])
    yield agent.invoke({"messages": user(WEATHER)}, {"recursion_limit": 8})["messages"][-1].text
    yield model.with_structured_output(Person).invoke(EXTRACT)


CLIENTS = {
    "openai": with_openai,
    "openai-agents": with_openai_agents,
    "anthropic": with_anthropic,
    "pydantic-ai": lambda streams: with_pydantic_ai(streams, "openai:m"),
    "pydantic-ai chat": lambda streams: with_pydantic_ai(streams, "openai-chat:m"),
    "pydantic-ai anthropic": lambda streams: with_pydantic_ai(streams, "anthropic:m"),
    "langchain": lambda streams: with_langchain(streams, ChatOpenAI),
    "langchain responses": lambda streams: with_langchain(
        streams, ChatOpenAI, use_responses_api=True
    ),
    "langchain anthropic": lambda streams: with_langchain(streams, ChatAnthropic),
}


async def outcome(answers):
    asked.clear()
    try:
        text, weather, person = [answer async for answer in answers]
    except Exception:
        return {"error": traceback.format_exc()}
    return {"text": text, "weather": weather, "asked": list(asked), "person": person.model_dump()}


async def main():
    results = {
        f"{name}, {'streamed' if streams else 'plain'}": await outcome(client(streams))
        for name, client in CLIENTS.items()
        for streams in (False, True)
    }
    client = instructor.from_openai(openai.OpenAI())
    person = client.create(model="m", response_model=Person, messages=user(EXTRACT))
    print(json.dumps({"clients": results, "instructor": person.model_dump()}))


asyncio.run(main())
