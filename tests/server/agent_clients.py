"""agent_clients.py URL runs agent libraries against a server, and prints what each came to."""

import json
import sys

import instructor
import openai
import pydantic
import pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

URL = sys.argv[1]
QUESTION = "What is the weather in Paris?"
asked = []


class Person(pydantic.BaseModel):
    name: str
    age: int


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    asked.append(city)
    return "It is sunny and 23 degrees."


def with_instructor():
    client = instructor.from_openai(openai.OpenAI(base_url=URL, api_key="none"))
    messages = [{"role": "user", "content": "Extract: Jason is 25 years old."}]
    return client.create(model="m", response_model=Person, messages=messages).model_dump()


def pydantic_ai_agent(**options):
    provider = OpenAIProvider(base_url=URL, api_key="none")
    return pydantic_ai.Agent(OpenAIChatModel("m", provider=provider), **options)


def with_pydantic_ai():
    agent = pydantic_ai_agent(output_type=Person)
    return agent.run_sync("Extract: Jason is 25 years old.").output.model_dump()


def with_pydantic_ai_tool():
    return pydantic_ai_agent(tools=[get_weather]).run_sync(QUESTION).output


def with_langchain():
    agent = create_agent(ChatOpenAI(base_url=URL, api_key="none", model="m"), [get_weather])
    state = agent.invoke(
        {"messages": [{"role": "user", "content": QUESTION}]}, {"recursion_limit": 8}
    )
    return state["messages"][-1].content


results = {}
for run in (with_instructor, with_pydantic_ai, with_pydantic_ai_tool, with_langchain):
    asked.clear()
    results[run.__name__] = {"output": run(), "asked": list(asked)}
print(json.dumps(results))
