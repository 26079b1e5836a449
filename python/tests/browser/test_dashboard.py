"""The dashboard in a real Chromium."""

import json
import os
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import tunedb
from shared_data import shared
from support import BINARY, Server, make_token

REAL = [
    "tophub",
    "autotvm",
    "autotvm-public/bert-t4.log.gz",
    "auto-scheduler",
    "auto-scheduler-public/resnet18-x86.json",
    "meta-schedule/mlc-learning-tvm0.9",
    "kernel-tuner/convolution-A100.json.gz",
    "tunableop/gfx1100-pt2.5.1.csv",
    "tunableop/gfx1100-pt2.11.csv",
    "triton/vllm-fused-moe",
    "miopen/gfx942130.HIP.3_5_2_807283e5978.ufdb.txt.gz",
    "miopen/gfx942130.HIP.3_5_2_9d056e8e328.ufdb.txt.gz",
]
HOSTILE = "\"'><img src=x onerror=alert(1)> $(touch run) `touch run` &amp; #?/%41"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A server with real files of many tuners."""
    paths = [shared(f"data/{name}") for name in REAL]
    with Server(tmp_path_factory.mktemp("real")) as server:
        server.cli("import", *paths)
        server.cli("suite", "create", "resnet18", "--source", "resnet18-x86.json")
        yield server


def copy_and_run(page, command, folder):
    """Selects a command with one click, as a person does, and gives its last line in a shell."""
    command.click()
    line = page.evaluate("getSelection().toString()").strip()
    path = f"{Path(BINARY).parent}{os.pathsep}{os.environ['PATH']}"
    shell = ["bash", "-c", f"{line} --json"]
    printed = subprocess.check_output(shell, cwd=folder, env={"PATH": path})
    return json.loads(printed.splitlines()[-1])


def table_links(page):
    return [link.get_attribute("href") for link in page.locator("tbody a").all()]


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_cell_leads_to_as_many_workloads_as_it_counts(real, page):
    page.goto(real.dashboard)
    page.get_by_label("Search").fill("winograd.cuda")
    page.get_by_label("device", exact=True).select_option("1080ti")
    page.get_by_role("button", name="Search").click()
    stored = real.cli("workloads", "--name", "winograd.cuda", "--device", "1080ti")
    page.get_by_role("link", name=f"{len(stored)} workloads tuned").click()

    expect(page.locator("tbody a")).to_have_count(len(stored))
    expected = [f"/workloads/{workload['id']}?device=1080ti" for workload in stored]
    assert table_links(page) == expected


def test_paging_shows_each_workload_once(real, page):
    page.goto(f"{real.dashboard}/workloads?q=depthwise&tuner=autotvm&device=jetson-nano")
    seen = table_links(page)
    page.get_by_role("link", name="Next page").click()
    expect(page.get_by_role("link", name="First page")).to_be_visible()
    seen += table_links(page)
    expect(page.get_by_role("link", name="Next page")).to_have_count(0)
    stored = real.cli("workloads", "--name", "depthwise", "--device", "jetson-nano")
    assert len(set(seen)) == len(seen) == len(stored) > 50


def test_a_workload_shows_its_curve_and_marks_the_knobs_that_differ(real, page):
    (workload,) = real.cli("workloads", "--name", "convolution_kernel")
    top = real.cli("records", "--workload", workload["id"], "--top", 5)
    page.goto(f"{real.dashboard}/workloads/{workload['id']}")

    chart = page.get_by_role("img", name=f"{workload['records']:,} trials")
    frame = chart.bounding_box()
    dots = chart.locator(".timed").bounding_box()
    best = chart.locator("circle").bounding_box()
    assert dots["width"] > 0.7 * frame["width"] > 300
    middle_of_best = best["y"] + best["height"] / 2
    bottom_of_dots = dots["y"] + dots["height"]
    assert middle_of_best == pytest.approx(bottom_of_dots, abs=6)

    differing = [
        str(record["config"][knob])
        for knob in sorted(top[0]["config"])
        for record in top
        if record["config"][knob] != top[0]["config"][knob]
    ]
    assert page.locator("mark").all_inner_texts() == differing != []
    causes = page.locator("h3:text('Failures') + div td.number").all_inner_texts()
    assert sum(map(int, causes)) == workload["failures"] > 0


def test_every_tuners_page_fits_and_its_command_gives_the_best_that_it_shows(real, page, tmp_path):
    by_size = sorted(real.cli("workloads"), key=lambda workload: workload["records"])
    busiest = {workload["tuner"]: workload for workload in by_size}
    assert len(busiest) == 7
    for workload in busiest.values():
        page.goto(f"{real.dashboard}/workloads/{workload['id']}")
        assert fits_the_window(page)
        for place in page.locator("section").all():
            answer = copy_and_run(page, place.get_by_text("tunedb best"), tmp_path)
            assert answer["record"]["id"] in place.locator("details").text_content()


def test_a_click_on_a_title_sorts_the_whole_list_and_a_search_keeps_the_order(real, page):
    page.goto(f"{real.dashboard}/workloads")
    page.get_by_role("link", name="Records").click()
    expect(page.locator("th[aria-sort=descending]")).to_have_text("Records")
    page.get_by_label("tuner", exact=True).select_option("autotvm")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url("**tuner=autotvm*")

    stored = [workload["records"] for workload in real.cli("workloads", "--tuner", "autotvm")]
    shown = page.locator("tbody td:nth-child(3)").all_inner_texts()
    assert shown == [f"{records:,}" for records in sorted(stored, reverse=True)[:50]]


def test_a_search_for_a_network_leads_to_its_suite_and_its_file(real, page):
    (suite,) = real.cli("suite", "list")
    page.goto(real.dashboard)
    page.get_by_label("Search").fill("resnet18")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="resnet18", exact=True)).to_be_visible()
    page.get_by_role("link", name="resnet18-x86.json").click()
    expect(page.locator("tbody tr")).to_have_count(suite["workloads"])


def test_a_comparison_draws_the_slower_above_the_threshold_and_the_faster_below(real, page):
    page.goto(f"{real.dashboard}/compare")
    page.get_by_role("navigation", name="What to compare").get_by_text("Toolchains").click()
    page.get_by_label("Before").fill("807283e5978")
    page.get_by_label("After").fill("9d056e8e328")
    page.get_by_label("Threshold").fill("10")
    page.get_by_role("button", name="Compare").click()

    chart = page.get_by_role("img", name="The ratios of 758 workloads")
    chart.wait_for()
    expect(page.get_by_role("link", name="57 over 10.0% slower")).to_be_visible()
    expect(page.get_by_role("link", name="17 over 10.0% faster")).to_be_visible()

    def middles(selector):
        boxes = [mark.bounding_box() for mark in chart.locator(selector).all()]
        return [box["y"] + box["height"] / 2 for box in boxes]

    upper, lower = middles(".guide")
    assert max(middles("circle.slower")) <= upper < lower <= min(middles("circle.faster"))


def test_the_fleets_page_follows_a_running_job_by_itself(server, page):
    client = tunedb.Client(server.address, tuner="mine", device="box", worker="rig", timeout=60)
    client.register_worker()
    job = client.create_job(["gemm", 64], trials=4)
    client.lease_job()
    page.goto(f"{server.dashboard}/fleet")
    bar = page.get_by_role("progressbar")
    expect(bar).to_have_attribute("value", "0")

    sender = tunedb.Client(server.address, tuner="mine", device="box", source=f"job-{job.id}")
    sender.submit(["gemm", 64], {"tile": 1}, 0.1)
    expect(bar).to_have_attribute("value", "1", timeout=60_000)


@pytest.mark.parametrize("width", [375, 1280])
def test_no_page_is_wider_than_the_window(real, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    workloads = real.cli("workloads", "--tuner", "meta_schedule")
    busiest = max(workloads, key=lambda workload: workload["records"])
    of_workload = [f"/workloads/{busiest['id']}{part}" for part in ["", "/trials", "/shapes"]]
    with_parameters = [
        "/?tuner=vllm_moe",
        "/?q=resnet18",
        "/suite?name=resnet18",
        "/suite?name=resnet18&device=new-board",
        "/compare?axis=device&before=1080ti&after=jetson-nano",
    ]
    page.goto(real.dashboard)
    tabs = [link.get_attribute("href") for link in page.locator("header a").all()]
    for path in [*tabs, *of_workload, *with_parameters]:
        assert page.goto(real.dashboard + path).ok, path
        assert fits_the_window(page), path


def test_users_text_stays_text_in_pages_links_and_commands(server, page, tmp_path):
    names = {"tuner": HOSTILE, "toolchain": HOSTILE, "source": HOSTILE, "worker": HOSTILE}
    client = tunedb.Client(server.address, device=f"-{HOSTILE}", timeout=60, **names)
    for cost in (0.2, 0.1, None):
        config = {HOSTILE: f"{HOSTILE}{cost}"}
        client.submit([HOSTILE, 1], config, cost, error=None if cost else HOSTILE)
    client.attach_tensors([HOSTILE, 1], [tunedb.Tensor(HOSTILE, [2], HOSTILE, HOSTILE, HOSTILE)])
    assert not client.best([HOSTILE, 2])
    client.create_suite(HOSTILE, [[HOSTILE, 1], [HOSTILE, 2]])
    client.register_worker()
    client.create_jobs_from_misses()
    client.finish_job(client.lease_job(), error=HOSTILE)

    def shows_it_as_text():
        expect(page.locator("main")).to_contain_text(HOSTILE[:28])
        assert page.locator("main img").count() == 0

    lists = ["/winners", "/suites", "/sources", "/toolchains", "/log"]
    for path in [*lists, "/fleet", "/fleet/workers", "/fleet/jobs", "/fleet/misses", "/"]:
        page.goto(server.dashboard + path)
        shows_it_as_text()
    page.get_by_label("Search").fill(HOSTILE)
    page.keyboard.press("Enter")
    page.wait_for_url("**/?q=*")
    expect(page.get_by_label("Search")).to_have_value(HOSTILE)
    page.get_by_role("link", name="1 workload tuned").click()
    page.wait_for_url("**/workloads?*")
    shows_it_as_text()
    page.locator("tbody a").click()
    expect(page).to_have_title(f"{HOSTILE} · tunedb")
    shows_it_as_text()

    best = copy_and_run(page, page.get_by_text("tunedb best"), tmp_path)
    assert best["record"]["mean_cost"] == 0.1
    job = copy_and_run(page, page.get_by_text("tunedb jobs create"), tmp_path)
    assert job["device"] == f"-{HOSTILE}"
    page.get_by_role("link", name="List 3 trials").click()
    page.wait_for_url("**/trials?*")
    shows_it_as_text()

    sides = {"axis": "toolchain", "before": HOSTILE, "after": HOSTILE, "suite": HOSTILE}
    page.goto(f"{server.dashboard}/compare?{urlencode(sides)}")
    shows_it_as_text()
    assert copy_and_run(page, page.get_by_text("tunedb compare"), tmp_path)["compared"] == 1
    assert not (tmp_path / "run").exists()


def test_a_token_is_the_password(browser, tmp_path):
    credentials = {"username": "anyone", "password": make_token(tmp_path, "read")}
    with Server(tmp_path) as server, browser.new_context(http_credentials=credentials) as context:
        page = context.new_page()
        page.goto(server.dashboard)
        expect(page.get_by_text("No records are stored yet")).to_be_visible()
        expect(page.locator(".command")).to_have_css("user-select", "all")
