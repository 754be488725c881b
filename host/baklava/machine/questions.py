"""Asks the servers that judge by rules what they would refuse. Their programs run as apps."""

import io
from collections.abc import Collection
from dataclasses import asdict

from baklava.errors import BaklavaError, Status
from baklava.machine.qemu import Settings
from baklava.machine.run import run_stack
from baklava.machine.session import Streams
from baklava.stack.model import App, Stack
from baklava.stack.options import flatten
from baklava.stack.routes import Question
from baklava.stack.wiring import MAX_APPS

SECONDS = 120


def _ask(stack: Stack, asked: dict[str, list[Question]]) -> set[Question]:
    apps: dict[str, App] = {}
    for name, questions in asked.items():
        server = stack.servers[name]
        options = server.options | {"questions": list(map(asdict, questions))}
        arguments = [f"{key}={value}" for key, value in flatten(options)]
        apps[f"judge{len(apps)}"] = App(server.program, args=arguments)
    output, errors = io.BytesIO(), io.BytesIO()
    outcome = run_stack(Stack({}, apps), Settings(timeout=SECONDS), Streams(output, errors))
    lines = [line.partition(" ") for line in output.getvalue().decode(errors="replace").split("\n")]
    refused = set()
    for app, (name, questions) in zip(apps, asked.items(), strict=True):
        answers = [answer for own, _, answer in lines if own == app]
        if len(answers) != len(questions):
            said = "\n".join([errors.getvalue().decode(errors="replace"), outcome.problem]).strip()
            message = f"[server.{name}] did not answer the questions about its rules\n{said}"
            raise BaklavaError(message.strip(), Status.CRASH)
        refused |= {each for each, word in zip(questions, answers, strict=True) if word == "never"}
    return refused


def refused_of(stack: Stack, questions: Collection[Question]) -> set[Question]:
    """Nothing is booted if there are no questions, and no image is opened in any case."""
    asked: dict[str, list[Question]] = {}
    for question in questions:
        asked.setdefault(question.server, []).append(question)
    names = list(asked)
    batches = (names[start : start + MAX_APPS] for start in range(0, len(names), MAX_APPS))
    return set().union(*(_ask(stack, {name: asked[name] for name in each}) for each in batches))
