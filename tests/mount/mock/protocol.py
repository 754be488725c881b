"""What the IDL files of the two channels declare, as plain data.

Parsing them takes longer than most tests do, so the rig hands the result to each mock guest.
"""

import json
import os
from pathlib import Path

VARIABLE = "MOCK_PROTOCOL"


def _analyse() -> dict:
    from baklava.idl import channel, model
    from baklava.idl.analysis import analyse
    from baklava.idl.cpp import snake_case

    def shape(kind):
        match kind:
            case model.Struct(name):
                return ["struct", name]
            case model.Array(element, count):
                return ["array", shape(element), count]
            case model.String():
                return ["sequence", ["unsigned", 1]]
            case model.Sequence(element):
                return ["sequence", shape(element)]
        return ["unsigned", kind.size]

    def shapes(members):
        return {each.name: shape(each.type) for each in members}

    folder = Path(__file__).parents[3] / "idl"
    found = {"constants": {}, "errors": {}, "structs": {}}
    for unit in analyse([folder / "gateway.idl", folder / "host_disk.idl"]):
        for item in unit.visible.values():
            match item:
                case model.Constant(name, _, value):
                    found["constants"][name] = value
                case model.Failure(name, number):
                    found["errors"][snake_case(name)] = number
                case model.Struct(name, _, members):
                    found["structs"][name] = shapes(members)
                case model.Interface(name, _, operations) if item.is_channel:
                    found[name] = {
                        each.name: [each.label, shapes(channel.sent(each)), shapes(each.outputs)]
                        for each in operations
                    }
    return found


DECLARED = json.loads(os.environ[VARIABLE]) if VARIABLE in os.environ else _analyse()
