"""Conversations with a server, through the wyoming library's own client."""

import asyncio

from wyoming.client import AsyncClient

from tests.server.harness import PATIENCE


def talk(server, *steps, until="audio-stop"):
    """Return the events up to one of the type `until`, or up to the connection's end.

    A step is an event to send, the type of one to wait for, or a function to call.
    """

    async def converse():
        events = []
        async with asyncio.timeout(PATIENCE), AsyncClient.from_uri(server.wyoming_url) as client:
            for step in filter(None, (*steps, until)):
                if isinstance(step, str):
                    while (event := await client.read_event()) and (events.append(event) or event.type != step):
                        pass
                elif callable(step):
                    step()
                else:
                    await client.write_event(step.event() if hasattr(step, "event") else step)
        return events

    return asyncio.run(converse())


def audio_of(events):
    return b"".join(event.payload for event in events if event.type == "audio-chunk")
