# The names of the summaries profile. See summaries.md.

# A summary's item id is this, followed by the id of its message.
id_prefix: "aicli-public-summary:"
# The types of item that make progress of an earlier message without a phase.
tool_items: [commandExecution, fileChange, mcpToolCall, dynamicToolCall, collabAgentToolCall, webSearch, imageView, imageGeneration]
