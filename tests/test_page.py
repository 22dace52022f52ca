"""The daemon's page, as a user of Chromium meets it."""

import re
import shlex
import threading
from http.server import ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from browsers import Page, chromium
from daemons import ORDERS, held, serving
from harness import PROJECT, SANITIZED
from remote_servers import Request
from servers import wait_until

TAB, ENTER, DOWN = "\ue004", "\ue007", "\ue015"


@pytest.fixture(scope="module")
def driver():
    if SANITIZED:
        pytest.skip("the browser's tests run without sanitizers")
    with chromium() as started:
        yield started


@pytest.fixture
def tab(driver, folder):
    opened = Page(driver, folder)
    yield opened
    opened.tell("Emulation.clearDeviceMetricsOverride")
    driver.get("about:blank")
    assert opened.complaints() == []


@pytest.fixture
def page(bare, tab):
    tab.open(bare)
    return tab


def test_every_file_is_built_in_and_needs_no_token(rooted):
    for path in (PROJECT / "server/page").iterdir():
        url = "/" if path.name == "index.html" else f"/page/{path.name}"
        response = rooted.send(url, method="GET", Authorization="")
        assert (response.status, response.body) == (200, path.read_bytes()), url
        policy = response.getheader("Content-Security-Policy")
        sources = {word for rule in policy.split(";") for word in rule.split()[1:]}
        assert "default-src 'none'" in policy and sources == {"'none'", "'self'", "'script'"}
    assert rooted.get("/page/absent.js", status=404)["detail"] == "the page has no such file"


def test_values_are_shown_exactly_and_as_text(page):
    markup = "<img src=x onerror=alert(1)>"
    page.pick(
        "values.csv",
        f"2,1,__proto__,<b>name</b>\n9007199254740993,0.12345678901234567890123,NaN,{markup}\n"
        '-9223372036854775808,99999999999999.99,1.5,""\n'
        "NA,,,\n"
        '1,1,2.5,"null"\n'
        '2,2,3.5,"a, ""b"": }\nc\u202e"\n',
    )
    assert page.rows() == [
        ["9007199254740993", "0.12345678901234567890123", "NaN", markup],
        ["-9223372036854775808", "99999999999999.99000000000000000000000", "1.5", "«empty»"],
        ["«null»"] * 4,
        ["1", "1.00000000000000000000000", "2.5", "null"],
        ["2", "2.00000000000000000000000", "3.5", 'a, "b": }«↵»c«\\u202e»'],
    ]
    assert page.types() == ["int64", "decimal(38,23)", "float64", "string"]
    assert page.texts("th bdi") == ["2", "1", "__proto__", "<b>name</b>"]
    assert not page.script("return document.querySelector('table :is(img, b)')")
    assert "NA is read as null" in page.texts("#notes")[0]
    assert page.texts("#facts")[0].endswith("5 rows · 4 columns")
    page.pick("nested.jsonl", '{"a": {"b": [9007199254740993]}, "c": "1"}\n{"c": 1}\n')
    assert page.rows() == [['{"b":[9007199254740993]}', '"1"'], ["«null»", "1"]]


def test_types_and_options_reach_the_download_and_the_command(page, folder):
    name = "Säles [1] #2's v1.2.csv"
    page.pick(name, "id;day;price;town\n1;05/06/2022;2.5;Köln\n".encode("latin1"))
    page.wait_for("#source-problem", "UTF-8")
    page.wait_for("[name=from-encoding]").send_keys("latin1", TAB)
    assert page.types() == ["int64", "string", "float64", "string"]
    page.choose("[name=from-date-order]", "dmy")
    page.choose("[name=from-header]", "true")
    page.rows()
    page.choose("th:first-child select", "string")
    page.rows()
    page.choose("th:nth-child(3) select", "other…")
    page.wait_for("th input").send_keys("decimal(5,3)", ENTER)
    assert page.rows() == [["1", "2022-06-05", "2.500", "Köln"]]
    page.download("parquet")
    types = {"id": "string", "day": "date", "price": "decimal(5,3)", "town": "string"}
    assert folder.types(page.saved("Säles _1_ #2's v1.2.parquet")) == types
    page.click("#target summary")
    words = shlex.split(page.wait_for("#command").text)
    folder.into(*words[1:])
    assert folder.types(words[2]) == types


def test_formats_that_need_a_file_and_compression(page, folder):
    expected = folder.rows(folder.write("orders.csv", ORDERS))
    page.pick("orders.csv")
    for format_name, name in [("sqlite", "orders.db"), ("xlsx", "orders.xlsx")]:
        page.download(format_name)
        assert [row["city"] for row in folder.rows(page.saved(name))] == [
            row["city"] for row in expected
        ]
    page.click("#formats label", "csv")
    page.choose("#layer", "gzip")
    page.click("#download")
    assert folder.rows(page.saved("orders.csv.gz")) == expected
    folder.into("orders.csv", "shop.db::first", "--select", "zip")
    folder.into("orders.csv", "shop.db::second", "--select", "order_id")
    page.pick("shop.db")
    assert page.rows()[0] == ["01067"]
    page.choose("#items", "second")
    assert page.rows()[0] == ["1001"]


def test_problems_say_where_why_and_what_to_do(page, folder):
    page.pick("bad.csv", "a,b\n1,2\n<i>,4,5\n")
    problem = page.wait_for("#source-problem .problem").text
    assert re.search(r"bad.csv, line 3: 3 fields.*\n<i>,4,5\nTo set such rows aside", problem)
    page.click("#source-problem button", "Set bad rows aside")
    assert page.rows() == [["1", "2"]]
    page.download("json")
    page.click("#outcome button", "1 bad row")
    assert folder.rows(page.saved("bad.json")) == [{"a": 1, "b": 2}]
    assert folder.rows(page.saved("bad.rejects.jsonl"))[0]["raw"] == "<i>,4,5"
    page.pick("odd.csv", "x\n1.5\nNaN\n")
    page.download("json")
    assert "column 'x'" in page.wait_for("#target-problem .problem").text
    assert not (folder / "saved/odd.json").exists()
    page.pick("large.csv", b"a\n" * (5 << 20))
    page.wait_for("#source-problem", "larger than this daemon's 8.0 MiB")


def test_a_large_result_arrives_whole_or_not_at_all(bare, tab, folder):
    """A proxy of the test's own breaks off the first download halfway."""

    def answer(request):
        code, body, headers = request.forward(bare.port)
        is_cut = request.path.endswith(".jsonl") and not cuts
        cuts.extend([request.path] * is_cut)
        request.reply(code, body, headers, cut=len(body) // 2 if is_cut else None)

    cuts = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as proxy:
        proxy.seen, proxy.sent, proxy.answer = [], [], answer
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            tab.open(SimpleNamespace(url=f"http://127.0.0.1:{proxy.server_port}", token=None))
            tab.pick("many.csv", "n" * 100 + "\n" + "".join(f"{n}\n" for n in range(200_000)))
            assert len(tab.rows()) == 50 and "first 50 rows" in tab.texts("#preview-caption")[0]
            tab.download("jsonl")
            tab.wait_for("#target-problem", "The transfer broke off")
            assert not list((folder / "saved").iterdir())
            tab.click("#target-problem button", "Try again")
            whole = folder.into("many.csv", "-", "--to", "jsonl").stdout
            assert (folder / tab.saved("many.jsonl")).read_bytes() == whole
        finally:
            proxy.shutdown()


def test_a_dropped_file_is_sent_again_when_its_workspace_is_gone(page, bare, folder):
    drop = """const data = new DataTransfer();
        for (const name of arguments) data.items.add(new File(['a\\n1\\n'], name));
        document.body.dispatchEvent(new DragEvent('drop', {dataTransfer: data, bubbles: true}))"""
    page.script(drop, "one.csv", "two.csv")
    page.wait_for("#daemon-problem", "One file at a time")
    page.script(drop, "one.csv")
    assert page.rows() == [["1"]]
    (sent,) = (folder / "spool").rglob("one.csv")
    bare.ask(f"/v1/workspaces/{sent.parent.name}", method="DELETE")
    page.download("jsonl")
    assert folder.text(page.saved("one.jsonl")) == '{"a":1}\n'
    page.driver.get("about:blank")
    wait_until(lambda: not bare.metric("into_spool_bytes"), "the workspace to go with the page")


def test_the_graph_shows_the_route_and_what_declined(page, bare):
    names = {node["name"] for node in bare.get("/v1/graph")["nodes"]}
    assert set(page.texts(".node text")) == names | {"bytes"}
    boxes = page.script(
        "return [...document.querySelectorAll('.node')].map(it => it.getBoundingClientRect())"
    )
    for at, one in enumerate(boxes):
        for other in boxes[:at]:
            beside = one["right"] <= other["left"] or other["right"] <= one["left"]
            assert beside or one["bottom"] <= other["top"] or other["bottom"] <= one["top"]
    page.pick("inches.csv", 'size,n\n5",1\n')
    page.wait_for("#steps", "csv.scan")
    page.download("parquet")
    page.wait_for("#declined", "csv.scan declined: line 2: a stray quote")
    assert page.texts(".stop") == ["csv", "fields", "batches", "parquet"]
    assert set(page.texts(".on-route text")) == set(page.texts(".stop"))
    assert page.script(
        "return [...document.querySelectorAll('[data-edge]')]"
        ".map(it => `${it.classList} ${it.dataset.edge}`)"
    ) == ["declined csv.scan", "taken csv.libcsv", "taken fields.gather", "taken parquet.write"]


def test_jobs_are_listed_cancelled_fetched_and_deleted(rooted, root, tab, folder):
    failed = rooted.submit({"source": "absent.csv", "target": "a.csv"})
    for _ in range(5):
        rooted.outcome(rooted.submit({"source": "orders.csv", "options": {"to": "json"}}))
    rooted.outcome(failed)
    with held(root, "slow.csv"):
        slow = rooted.submit({"source": "orders.csv", "target": "slow.csv"})
        tab.open(rooted)
        tab.wait_for("#job-list progress")
        tab.click("#job-list button", "Cancel")
        tab.wait_for("#job-list .state", "cancelled")
    assert rooted.outcome(slow)["state"] == "cancelled" and not (root / "slow.csv").exists()
    tab.click("#older-jobs")
    tab.wait_for("#job-list .problem", "absent.csv")
    tab.click("#job-list button", "Delete")
    tab.driver.switch_to.alert.accept()
    tab.wait_for("#no-jobs", "None")
    rooted.get(f"/v1/jobs/{failed}", status=404)
    tab.pick("mine.csv", ORDERS)
    tab.click("#formats label", "jsonl")
    tab.choose("#layer", "zstd")
    tab.click("#as-job")
    tab.click('#job-list button[aria-label="Download: mine.csv into jsonl.zst"]')
    assert folder.rows(tab.saved("mine.jsonl.zst")) == folder.rows("mine.csv")
    tab.click("#job-list button", "Route")
    tab.wait_for("#steps", "zstd.write")


def test_a_token_is_asked_for_and_stays_out_of_urls(folder, tab):
    with serving(folder, INTO_READ_TOKEN="only-for-reading") as daemon:
        daemon.outcome(daemon.submit(ORDERS, "?from=csv&to=csv"))
        tab.driver.get(daemon.url)
        tab.wait_for("#token").send_keys("a-wrong-token", ENTER)
        tab.wait_for("#token-problem", "does not take that token")
        tab.open(daemon, "only-for-reading")
        tab.pick("orders.csv", ORDERS)
        tab.download("json")
        assert len(folder.rows(tab.saved("orders.json"))) == 4
        tab.wait_for("#job-list button")
        assert tab.texts("#job-list button, #as-job") == ["Download", "Route"]
        urls = tab.script("return performance.getEntriesByType('resource').map(it => it.name)")
        assert len(urls) > 10 and all(url.startswith(daemon.url) for url in urls)
        assert "only-for-reading" not in str([urls, tab.driver.current_url])
        tab.click("#forget")
        tab.wait_for("#token")
        assert tab.script("return sessionStorage.length + localStorage.length") == 0


def test_it_works_by_keyboard_and_names_its_controls(page, folder):
    def press(*keys):
        page.driver.switch_to.active_element.send_keys(*keys)

    def tab_to(name):
        for _ in range(30):
            press(TAB)
            if page.driver.switch_to.active_element.accessible_name.startswith(name):
                return
        pytest.fail(f"the Tab key does not reach {name}")

    tab_to("Choose a file")
    page.pick("keys.csv", "a\nyes\n")
    page.rows()
    tab_to("Type of a")
    press(DOWN)
    assert page.rows() == [["true"]]
    assert page.driver.switch_to.active_element.accessible_name == "Type of a"
    tab_to("parquet")
    press(DOWN)
    tab_to("Download")
    press(ENTER)
    assert folder.types(page.saved("keys.arrow")) == {"a": "bool"}
    tab_to("csv:")
    press(DOWN)
    page.wait_for("#node-caption", "tsv.scan")
    page.click("#reading-options summary")
    nodes = page.tell("Accessibility.getFullAXTree")["nodes"]
    roles = ["button", "checkbox", "combobox", "radio", "textbox", "spinbutton", "link"]
    controls = [node for node in nodes if node.get("role", {}).get("value") in roles]
    assert len(controls) > 30 and all(node["name"]["value"] for node in controls)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_narrow_screen_holds_it_with_enough_contrast(bare, tab, scheme):
    tab.tell(
        "Emulation.setEmulatedMedia", features=[dict(name="prefers-color-scheme", value=scheme)]
    )
    tab.tell(
        "Emulation.setDeviceMetricsOverride",
        width=340,
        height=700,
        deviceScaleFactor=1,
        mobile=False,
    )
    tab.open(bare)
    tab.pick("a-long-name-" * 8 + ".csv", ORDERS)
    tab.rows()
    assert tab.script(
        "const all = document.documentElement; return all.scrollWidth <= all.clientWidth"
    )

    def light(name):
        colour = tab.script(
            "return getComputedStyle(document.body).getPropertyValue(arguments[0])", f"--{name}"
        )
        linear = [((part / 255 + 0.055) / 1.055) ** 2.4 for part in bytes.fromhex(colour[1:])]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    assert (light("card") > light("text")) == (scheme == "light")
    pairs = ["quiet/ground", "quiet/danger-tint", "on-accent/accent"]
    for pair in pairs + [f"{name}/{name}-tint" for name in ("accent", "warning", "danger")]:
        darker, lighter = sorted(map(light, pair.split("/")))
        assert lighter / darker >= 4.5, pair
