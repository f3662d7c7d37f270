"""Opens reports in Chromium: that of a real job of 4 ranks, and that of 1,024 made-up journals.

It runs in a folder that has crowd.html, with mpicc and mpiexec in PATH, and leaves pictures there.
"""

import subprocess
import unittest
from pathlib import Path

from chromium import Browser

HALO = Path(__file__).with_name("halo.c")
MARKUP = "</script><img src=x onerror=\"document.title='injected'\">&amp;"
# Where charts.js puts a map within its canvas.
LEFT, TOP, LEGEND, LONGEST_SIDE = 54, 40, 84, 520
TABLE = """[...[...document.querySelectorAll("section")].find(it => it.firstElementChild.innerText.startsWith(%r))
    .querySelectorAll("tr")].map(row => [...row.cells].map(cell => cell.textContent))"""
PIXEL = """{ const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(%s, %d, %d, 1, 1, 0, 0, 1, 1); [...pen.getImageData(0, 0, 1, 1).data] }"""


def site(call: str) -> str:
    return next(f"halo.c:{number}" for number, line in enumerate(HALO.read_text().splitlines(), 1) if call in line)


class Report(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        subprocess.run(["mpicc", "-g", HALO, "-o", "halo"], check=True)
        subprocess.run(["mpiexec", "--report", "halo.html", "-n", "4", "./halo", MARKUP], check=True)
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def problems(self) -> list[object]:
        self.browser.value("0")
        others = self.browser.seen("Network.requestWillBeSent")[1:]
        return self.browser.seen("Runtime.exceptionThrown", "Log.entryAdded", "Runtime.consoleAPICalled") + others

    def figures(self) -> dict[str, str]:
        return dict(self.browser.value('[...document.querySelectorAll("dt")].map(it => [it.innerText, it.nextSibling.textContent])'))

    def table(self, title: str, *columns: str) -> list[tuple[str, ...]]:
        head, *rows = self.browser.value(TABLE % title)
        return [tuple(row[head.index(column)] for column in columns) for row in rows]

    def cell(self, chart: str, row: int, column: int) -> tuple[str, bool]:
        """The tip that shows when the pointer is on a cell of a map, and whether the cell is coloured."""
        canvas = f'document.querySelector("#{chart} canvas")'
        box = self.browser.value(f"{canvas}.getBoundingClientRect().toJSON()")
        pitch = min(box["width"] - LEFT - LEGEND, LONGEST_SIDE) / self.browser.value("groups.length")
        inset = 0.2 if pitch > 12 else 0.5  # A large cell has its figure in the middle.
        x, y = LEFT + (column + inset) * pitch, TOP + (row + inset) * pitch
        self.browser.point_at(box["x"] + x, box["y"] + y)
        red, _, blue, _ = self.browser.value(PIXEL % (canvas, x, y))
        return self.browser.value('document.getElementById("tip").innerText'), abs(red - blue) > 20

    def choose(self, label: str) -> None:
        self.browser.value(f'[...document.querySelectorAll("label")].filter(it => it.innerText == {label!r}).forEach(it => it.click())')

    def check_text_stayed_text(self, command: str) -> None:
        self.assertEqual(self.browser.value("document.title"), f"Campion report: {command} {MARKUP}")
        self.assertEqual(self.browser.value("[document.images.length, document.scripts.length]"), [0, 2])

    def test_a_job_of_4_ranks(self) -> None:
        self.browser.open(Path("halo.html"))
        self.browser.photograph(Path("halo.png"))
        self.check_text_stayed_text("./halo")
        figures = self.figures()
        self.assertEqual((figures["Ranks"], figures["One-sided"]), ("4 on 1 host", "2.5 MiB put, got or accumulated"))
        sites = self.table("Time by call site", "Site", "Call", "Calls", "Sent", "One-sided")
        self.assertIn((site("MPI_Sendrecv"), "MPI_Sendrecv", "80", "5.0 MiB", "0"), sites)
        self.assertIn((site("MPI_Put"), "MPI_Put", "80", "0", "2.5 MiB"), sites)
        comms = self.table("Time by communicator", "Communicator", "Ranks", "Calls", "Sent")
        self.assertLessEqual({(MARKUP, "0-1", "40", "2.5 MiB"), (MARKUP, "2-3", "40", "2.5 MiB")}, set(comms))
        tip, is_coloured = self.cell("traffic", 2, 3)
        self.assertRegex(tip, r"^rank 2 to rank 3\n1\.2\d MiB in \d+ messages$")
        self.assertTrue(is_coloured)
        self.choose("One-sided")
        self.assertEqual(self.cell("traffic", 1, 3), ("rank 1 in the windows of rank 3\n640 KiB", True))
        self.assertEqual(self.cell("traffic", 2, 3), ("rank 2 in the windows of rank 3\n0", False))
        self.assertEqual(self.problems(), [])

    def test_a_job_of_1024_ranks(self) -> None:
        self.browser.open(Path("crowd.html"))
        self.browser.photograph(Path("crowd.png"))
        self.check_text_stayed_text("./grid")
        expected = ["1024 on 16 hosts", "10.0 s of the longest rank", "45.0% of the ranks' time", "30.0% for another rank"]
        expected += ["4.0 GiB in 204800 messages", "1.0 GiB put, got or accumulated"]
        self.assertEqual(list(self.figures().values()), expected)
        self.assertIn("for rank 700: 3069 s, or 100.0% of all waiting", self.browser.value("document.body.innerText"))
        sites = [("grid.c:57", "102400", "3069 s"), ("grid.c:41", "204800", "1024 s"), (MARKUP, "10240", "512 s")]
        self.assertEqual(self.table("Time by call site", "Site", "Calls", "Time"), sites)
        comms = self.table("Time by communicator", "Communicator", "Ranks", "Time")
        self.assertEqual((len(comms), comms[0]), (65, ("MPI_COMM_WORLD", "0-1023", "3069 s")))
        self.assertLessEqual({("row", "992-1023", "32.0 s"), (MARKUP, "5, 37, 69 and 29 more", "16.0 s")}, set(comms))
        ranks = self.table("Time by rank", "Rank", "Host", "Kept waiting")
        self.assertEqual((len(ranks), ranks[0]), (1024, ("700", "node10", "3069 s")))
        self.assertEqual(self.cell("waiting", 10, 175), ("ranks 40 to 43 waited for ranks 700 to 703\n12 s", True))
        self.assertEqual(self.cell("waiting", 10, 100), ("ranks 40 to 43 waited for ranks 400 to 403\n0", False))
        self.assertEqual(self.problems(), [])

    def test_every_view_fits_a_phone_in_the_dark(self) -> None:
        for name in ("halo", "crowd"):
            self.browser.open(Path(f"{name}.html"), 400, "dark")
            for label in ("Messages", "Log scale", "One-sided", "Bytes"):
                self.choose(label)
            self.browser.photograph(Path(f"{name}-dark.png"))
            self.assertEqual(self.browser.value("document.documentElement.scrollWidth"), 400)
            self.assertEqual(self.problems(), [])

    def test_a_script_error_would_be_seen(self) -> None:
        Path("broken.html").write_text(Path("halo.html").read_text().replace("draw();", "drew();"))
        self.browser.open(Path("broken.html"))
        self.assertIn("drew is not defined", str(self.problems()))


if __name__ == "__main__":
    unittest.main()
