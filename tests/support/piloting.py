"""Driving the app as a person does: by keys, judging by what is on the screen."""

import asyncio
from contextlib import asynccontextmanager

from minicpm_math.tui.app import MathApp
from minicpm_math.tui.hosting import run_screen
from textual.events import Paste

SMALL, LARGE = (80, 24), (200, 50)


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition, what="the condition"):
        for _ in range(1500):
            if condition():
                return
            if self.app._exception:
                raise self.app._exception
            await asyncio.sleep(0.04)
        raise AssertionError(f"Gave up waiting for {what}:\n{self.screen}")

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.screen.__contains__, texts)), texts)

    async def loses(self, text):
        await self.until(lambda: text not in self.screen, f"{text!r} to go")

    async def presses(self, *keys):
        await self.pilot.press(*keys)

    async def pastes(self, text):
        self.app.post_message(Paste(text))
        await self.pilot.pause()

    async def answers(self, text):
        await self.sees("enter confirms")
        await self.pastes(text)
        await self.presses("enter")


@asynccontextmanager
async def using(app, size=SMALL):
    async with app.run_test(size=size, notifications=True) as pilot:
        yield Person(pilot)


def showing(source, size=SMALL):
    return using(MathApp(lambda: run_screen(source)), size)


def watching(engine, size=SMALL):
    return using(MathApp(engine=engine), size)
