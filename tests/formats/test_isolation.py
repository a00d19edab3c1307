import asyncio
import zlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from citewell.reading.formats import isolation, read_document
from citewell.reading.parsing import parse
from citewell.records import Download
from tests.formats.samples import URL, column, pdf, pdf_of
from tests.operations.processes import wait_until

PLAIN = pdf(column(["Sales rose."]))


def endless():
    """Each drawing draws the one before it ten times."""
    forms = [
        b"<</Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X %d 0 R>>>>/Length 60>>stream\n%s\nendstream"
        % (6 + level, b"/X Do " * 10)
        for level in range(12)
    ]
    return pdf_of(
        b"<</Length 5>>stream\n/X Do\nendstream", *forms, page=b"/Resources<</XObject<</X 5 0 R>>>>"
    )


def children():
    return [child for child in psutil.Process().children() if isolation.__name__ in " ".join(child.cmdline())]


def download(body):
    return Download(url=URL, final_url=URL, content_type="", body=body)


async def busy_child():
    before = {child: child.cpu_times().user for child in children()}
    while True:
        await asyncio.sleep(0.05)
        for child in children():
            if child.cpu_times().user > before.get(child, 0.3) + 0.2:
                return child


def test_a_stream_that_unpacks_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(isolation, "MAX_MEMORY_BYTES", 150 * 2**20)
    packer = zlib.compressobj(1)
    stream = b"".join(packer.compress(b" " * 2**20) for _ in range(300)) + packer.flush()
    body = pdf_of(b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(stream), stream))
    page = read_document(body, URL)
    assert (page.failure_reason, "150 MB of memory" in page.failure_detail) == ("too_large", True)
    assert read_document(PLAIN, URL).text == "Sales rose."


@pytest.mark.parametrize("limit", ["MAX_CPU_SECONDS", "MAX_SECONDS"])
def test_a_file_that_takes_too_long_is_refused(monkeypatch, limit):
    monkeypatch.setattr(isolation, limit, 0.2)
    assert "too long" in read_document(endless(), URL).failure_detail


async def test_cancelling_a_read_ends_its_process_and_no_shared_thread_is_held():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    reading = asyncio.create_task(parse(download(endless())))
    child = await busy_child()
    assert await asyncio.to_thread(lambda: not reading.done())
    reading.cancel()
    await asyncio.to_thread(wait_until, lambda: not child.is_running(), 5)


async def test_a_crash_fails_one_file():
    reading = asyncio.create_task(parse(download(endless())))
    (await busy_child()).kill()
    assert "crashed" in (await reading).failure_detail
    assert (await parse(download(PLAIN))).text == "Sales rose."


def test_a_child_is_kept_for_the_next_file_and_knows_no_key(monkeypatch):
    monkeypatch.setenv("CITEWELL_MODEL_API_KEY", "secret")
    for child in children():
        child.kill()
        child.wait()
    assert [read_document(PLAIN, URL).text for _ in range(3)] == ["Sales rose."] * 3
    (child,) = children()
    assert "secret" not in child.environ().values()
