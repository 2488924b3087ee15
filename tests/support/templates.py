"""Chat templates for the small model."""

# It has Hermes tool calls, and reasoning that it opens unless it is told not to.
HERMES = (
    "{{ greeting }}{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    "{% for message in messages %}{{ message.role }}: {{ message.content }}"
    "{% for call in message.tool_calls or [] %}<tool_call>\n"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
    "\n</tool_call>{% endfor %}</s>{% endfor %}"
    "{% if add_generation_prompt %}assistant: <think>"
    "{% if enable_thinking is false %}</think>{% endif %}{% endif %}"
)

# The same with past reasoning and the ids of results, so that any part of a history is in it.
WHOLE_HISTORY = HERMES.replace(
    "{{ message.content }}",
    "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}"
    "{{ message.tool_call_id }}{{ message.content or '' }}",
)
