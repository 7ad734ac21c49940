"""What a user's query may not do.

Each store refuses writes to the graph by itself. Neither stops a query from reading or writing files, calling a
plugin, or administering the server, so those are refused here.
"""

import re

from ..storage.errors import UserError

TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*.*?\*/)|(?P<space>\s+)"""
    r"""|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|[^\W\d]\w*|.""",
    re.DOTALL,
)
OPENINGS = {"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL"}
LISTINGS = {"INDEX", "INDEXES", "CONSTRAINT", "CONSTRAINTS"}
PROCEDURES = {
    *("show_tables", "table_info", "show_connection", "db_version"),
    *("db.labels", "db.relationshiptypes", "db.propertykeys", "db.schema.visualization"),
    *("db.schema.nodetypeproperties", "db.schema.reltypeproperties"),
}
FUNCTION_NAMESPACES = {"date", "datetime", "localdatetime", "time", "localtime", "duration", "point", "vector"}
READ_ONLY = "Queries are read-only"


def read_only(query: str) -> str:
    """The query without its comments, so that a store cannot see a clause where this check saw a comment."""
    # Neo4j decodes these escapes before it parses, so one could stand for a quote or for a keyword's letter.
    if re.search(r"(?<!\\)(?:\\\\)*\\u+00[0-7]", query):
        raise UserError("The query holds a \\u escape of an ASCII character. Type the character itself.")
    tokens = [" " if match["comment"] else match[0] for match in TOKEN.finditer(query)]
    text = "".join(tokens).strip().removesuffix(";")
    words = [match[0].upper() for match in TOKEN.finditer(text) if not match["space"]]
    if ";" in words:
        raise UserError("Give one query at a time.")
    if words[:1] in (["EXPLAIN"], ["PROFILE"]):
        words = words[1:]
    if not words or not (words[0] in OPENINGS or (words[0] == "SHOW" and words[-1] in LISTINGS and len(words) == 2)):
        raise UserError(f"{READ_ONLY}, and start with MATCH, UNWIND, WITH or RETURN. Try: MATCH (i:Item) RETURN i.id")
    _check_clauses(words)
    return text


def _check_clauses(words: list[str]) -> None:
    outline = " ".join("''" if word[0] in "'\"" else re.sub(r"[`\s]", "", word) for word in words).replace(" . ", ".")
    if re.search(r"LOAD (CSV|FROM|WITH HEADERS)\b", outline):
        raise UserError(f"{READ_ONLY}, and read only the graph. Leave out LOAD.")
    for name in re.findall(r"(?<![^\W\d])(?<!\w\.)CALL ([^\s{(]+)", outline):
        if name.lower() not in PROCEDURES and name not in (*",.:)]}=<>+-*/", "AS"):
            raise UserError(f"{READ_ONLY}, and call only procedures that describe the schema. Leave out CALL {name}.")
    for namespace, name in re.findall(r"(\w+)((?:\.\w+)+) \(", outline):
        if namespace.lower() not in FUNCTION_NAMESPACES and f"{namespace}{name}".lower() not in PROCEDURES:
            raise UserError(f"{READ_ONLY}, and call no plugin. Leave out {namespace.lower()}{name.lower()}.")
