"""The real chat templates in llama.cpp's source, and the replies that jinja2 writes with them."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache, cached_property

import jinja2
import jinja2.sandbox

QUESTION = {"role": "user", "content": "What now?"}
REASONING = "Let me see."
NO_PARAMETERS = {"type": "object", "properties": {}, "required": []}

# The tokens that end a reply in these models' vocabularies.
ENDS = """<EOS> <|im_end|> <|eot_id|> <|eom_id|> <|eot|> <|return|> <|call|> <|calls|> <turn|>
<|tool_response> <seed:eos> <|END_OF_TURN_TOKEN|> <｜end▁of▁sentence｜> <|end_of_text|> [e~[ <sep>
<|ifm|im_end|> <|end_of_msg|> <end_of_sentence> <SPECIAL_12> <|role_end|> </assistant>
<|content_model_end_sampling|> <|START_OF_TURN_TOKEN|>""".split()  # noqa: SIM905
TAG = re.compile(r"<[^<>\s{}'+~,()=]+>|\[/?[A-Z_]{4,}\]|\[e~\[")
# A past turn may leave out the reasoning that the generation prompt opens.
CLOSERS = {"<think>": "</think>", "Here are my reasoning steps:": "[BEGIN FINAL RESPONSE]"}


def to_json(value, ensure_ascii=False, **options):
    return json.dumps(value, ensure_ascii=ensure_ascii, default=list, **options)


def refuse(message):
    raise jinja2.TemplateError(message)


@cache
def compiled(source):
    environment = jinja2.sandbox.SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = to_json
    environment.globals |= {"raise_exception": refuse, "strftime_now": lambda _: "today"}
    source = re.sub(r"(\{%-?\s*)generation", r"\1if true", source)
    return environment.from_string(re.sub(r"(\{%-?\s*)endgeneration", r"\1endif", source))


@dataclass
class Reply:
    text: str
    variables: dict  # For the prompt before it.


@dataclass
class Template:
    name: str
    source: str
    has_tokens: bool  # Its tags are control tokens, as in its own model.

    def render(self, messages, tools, **variables):
        """What follows the question."""
        text = compiled(self.source).render(
            messages=[QUESTION, *messages],
            tools=tools,
            functions=json.dumps(tools),
            datetime="today",
            bos_token="<BOS>",
            eos_token="<EOS>",
            **variables,
        )
        return text.rpartition(QUESTION["content"])[2]

    @cached_property
    def ends(self):
        ends = [end for end in ENDS if end in self.source or end == "<EOS>"]
        if "<|function_call|>" in self.source:
            ends.append("<|message_sep|>")
        has_channels = "<|call" in self.source
        return ends + (["<|end|>"] if "<|end|>" in self.source and not has_channels else [])

    def special_tokens(self, *texts):
        tags = {tag for text in (self.source, *texts) for tag in TAG.findall(text)}
        return sorted((tags if self.has_tokens else set()) | set(self.ends))

    def turn(self, message, tools, variables):
        """Templates differ in the form of a call that they take."""
        calls = message.get("tool_calls", [])
        as_text = [
            call
            | {"function": call["function"] | {"arguments": to_json(call["function"]["arguments"])}}
            for call in calls
        ]
        forms = [message, message | {"tool_calls": as_text}, {"reasoning_content": ""} | message]
        for form in forms + [each | {"content": None} for each in forms]:
            try:
                text = self.render([form], tools, **variables)
            except (jinja2.TemplateError, TypeError):
                continue
            if all(call["function"]["name"] in text for call in calls):
                return text
        return None

    def reply_after(self, message, tools, thinks):
        variables = {"enable_thinking": thinks, "thinking": thinks, "reasoning": thinks}
        if "no_think" in self.source:
            variables["reasoning_effort"] = "high" if thinks else "no_think"
        opening = self.render([], tools, add_generation_prompt=True, **variables)
        if (turn := self.turn(message, tools, variables)) is None:
            return None
        if "Write 'Action:'" in opening:  # Command R+ has that before the header, and only there.
            opening = "".join(turn.partition("<|CHATBOT_TOKEN|>")[:2])
        shared = re.sub(r"<[^<>\s]*$", "", os.path.commonprefix([opening, turn]))
        text = turn[len(shared) :]
        if REASONING in text and not thinks:
            return None  # The generation prompt has closed the reasoning.
        for opener, closer in CLOSERS.items():
            if opening.strip().endswith(opener) and closer not in text:
                text = closer + text
            elif opening.strip().endswith(closer):
                text = text.removeprefix(closer)
        text = re.split("|".join(map(re.escape, self.ends)), text)[0]
        return Reply(text, variables)

    def reply(self, message, tools):
        """What the model would write for a message, or None if the template refuses that."""
        # The reply does not depend on the parameters, and some templates fail on them.
        tools = [
            each | {"function": each["function"] | {"parameters": NO_PARAMETERS}} for each in tools
        ]
        replies = [self.reply_after(message, tools, thinks) for thinks in (False, True)]
        return max(filter(None, replies), key=lambda reply: REASONING in reply.text, default=None)


def drive(bin_dir, template, special, cases):
    line = {"template": template.source, "special": special, "ends": template.ends, "cases": cases}
    output = subprocess.run(
        [bin_dir / "format_driver"],
        input=json.dumps(line),
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(output.stdout)


def as_parts(text, special):
    """Pairs of a text and whether it is a special token."""
    pattern = "|".join(map(re.escape, sorted(special, key=len, reverse=True)))
    return [[part, part in special] for part in re.split(f"({pattern})", text) if part]
