import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.pictures import BLUE_BOX, MARKS, RED_BOX, SCENE, add, encoded, near, scene
from tests.support.processes import Server, eventually
from vino_server.storage.backend import Place
from vino_server.storage.sqlite import SqliteBackend

CONFIG = """<View><Image name="photo" value="$picture"/><RectangleLabels name="parts" toName="photo">
<Label value="red"/><Label value="blue"/></RectangleLabels></View>"""
TASK = {"id": 1, "data": {"picture": "/data/upload/1/scene.png"}}
RED = {"x": 6.25, "y": 100 / 6, "width": 25, "height": 100 / 3, "rotation": 0, "rectanglelabels": ["red"]}
BLUE = {"x": 62.5, "y": 25, "width": 25, "height": 50, "rectanglelabels": ["blue"]}


class MockStudio(BaseHTTPRequestHandler):
    """`annotations` holds what its API says of each; None for a deleted one."""

    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Authorization"]))
        name = self.path.strip("/").rpartition("/")[2]
        if self.path.startswith("/api/") and int(name) in self.server.annotations:
            annotation = self.server.annotations[int(name)]
            return self.answer(json.dumps(annotation).encode(), 200 if annotation else 404, "application/json")
        if name == "slow.png":
            self.server.go_on.wait(30)
        images = {"scene.png": SCENE, "slow.png": SCENE, "empty.png": encoded(scene((RED_BOX, (90, 90, 90))))}
        return self.answer(images.get(name, b""), 200 if name in images else 404)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(json.dumps({"access": "fresh"}).encode())

    def answer(self, body, status=200, kind="text/html"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(scope="module")
def mock():
    with ThreadingHTTPServer(("127.0.0.1", 0), MockStudio) as mock:
        mock.url = f"http://127.0.0.1:{mock.server_port}"
        threading.Thread(target=mock.serve_forever, args=[0.02], daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def studio(mock):
    mock.asked, mock.annotations, mock.go_on = [], {}, threading.Event()
    return mock


@pytest.fixture(scope="module")
def backend(mock, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("studio"), label_studio_url=mock.url, label_studio_token="t") as server:
        yield server


class Project:
    def __init__(self, http, bank):
        self.http, self.bank = http, bank

    def post(self, route, body, **options):
        return self.http.post(f"/label-studio/{self.bank}/{route}", json=body, **options)

    def tell(self, body):
        self.post("webhook", body).raise_for_status()

    def predicted(self, tasks=(TASK,), config=CONFIG):
        return self.post("predict", {"tasks": tasks, "label_config": config}).raise_for_status().json()["results"]

    def checked(self):
        images = self.http.get(f"/banks/{self.bank}/checked").json()["checked"]
        return {int(i["source"].rpartition(":")[2]): [box["label"] for box in i["boxes"]] for i in images}


@pytest.fixture
def project(backend, studio, bank):
    return Project(backend.http, bank)


def task(id, image="scene.png"):
    return {"id": id, "data": {"picture": f"/data/upload/1/{image}"}}


def annotation(id, *values, **more):
    return {"id": id, "result": [{"from_name": "parts", "value": value} for value in values], **more}


def event(action, *values, id=5, task=TASK, config=CONFIG, **more):
    body = {"action": f"ANNOTATION_{action}", "project": {"label_config": config}}
    return body | {"task": task, "annotation": annotation(id, *values, **more)}


def deleted(kind, *ids):
    return {"action": f"{kind.upper()}_DELETED", kind: [{"id": id} for id in ids]}


def labels(prediction):
    return [label for region in prediction["result"] for label in region["value"]["rectanglelabels"]]


@pytest.mark.parametrize(("token", "sent"), [("legacy", "Token legacy"), ("a.b.c", "Bearer fresh")])
def test_annotations_become_checked_images_and_predictions_come_back(start, studio, token, sent):
    project = Project(start(label_studio_url=studio.url, label_studio_token=token).http, "parts")
    empty = project.post("setup", {"schema": CONFIG}).json()["model_version"]
    assert project.predicted()[0]["result"] == []
    project.tell(event("CREATED", RED))
    assert project.http.get("/banks/parts/checked").json()["checked"][0]["boxes"][0]["box"] == near(RED_BOX)
    first = project.predicted()[0]["result"][0]
    assert (first["from_name"], first["to_name"], first["value"].pop("rectanglelabels")) == ("parts", "photo", ["red"])
    assert first["value"] == pytest.approx(
        {name: RED[name] for name in ("x", "y", "width", "height", "rotation")}, abs=0.5
    )
    project.tell(event("UPDATED", BLUE))
    assert labels(project.predicted()[0]) == ["blue"] and project.predicted()[0]["model_version"] != empty
    project.tell(deleted("annotations", 5))
    assert project.checked() == {} and project.predicted()[0]["result"] == []
    assert set(studio.asked) == {("/data/upload/1/scene.png", sent), ("/api/annotations/5/", sent)}


def test_an_empty_annotation_is_a_checked_image_and_a_skipped_one_is_not(project):
    project.tell(event("CREATED", RED))
    project.tell(event("CREATED", id=6, task=task(2, "empty.png")))
    project.tell(event("CREATED", id=7, was_cancelled=True))
    assert project.checked() == {5: ["red"], 6: []}
    project.tell(event("UPDATED", RED, was_cancelled=True))
    project.tell(event("UPDATED", BLUE, id=6, task=task(2)))
    assert project.checked() == {6: ["blue"]}


def test_two_annotations_with_the_same_box_are_deleted_apart(project):
    for id in (5, 6, 7):
        project.tell(event("CREATED", RED, id=id))
    project.tell(deleted("annotations", 5, 7))
    assert project.checked() == {6: ["red"]} and "red" in labels(project.predicted()[0])


def test_annotations_made_in_bulk_are_learned_and_go_with_their_tasks(project):
    bulk = {"task": [task(1), task(2, "lost.png"), task(11)], "annotation": [annotation(id, RED) for id in (5, 6, 7)]}
    assert project.post("webhook", event("") | bulk | {"action": "ANNOTATIONS_CREATED"}).status_code == 502
    assert project.checked() == {5: ["red"], 7: ["red"]}
    project.tell(deleted("tasks", 1, 2))
    assert project.checked() == {7: ["red"]}


def test_examples_from_earlier_releases_still_follow_their_annotations(project, studio):
    for id in (5, 6, 7, 8):
        add(project.http, project.bank, MARKS[:1], encoded(scene(shade=id)), source=f"label-studio:annotation:{id}")
    studio.annotations = {7: None, 8: annotation(8, RED)}
    for body in (event("UPDATED", BLUE), deleted("annotations", 6), deleted("tasks", 3)):
        project.tell(body)
    examples = project.http.get(f"/banks/{project.bank}").json()["examples"]
    assert [example["source"] for example in examples] == ["label-studio:annotation:8"]
    assert project.checked() == {5: ["blue"]}


def test_an_annotation_says_nothing_of_a_label_that_its_project_lacks(project, backend):
    add(project.http, project.bank, [MARKS[0], {"label": "other", "box": BLUE_BOX}])
    project.tell(event("CREATED", RED))
    records = SqliteBackend(backend.log_file.with_name("banks.sqlite"), 5).records(Place("local", project.bank))
    assert [json.loads(v)["image"]["labels_known"] for f, v in records.items() if f.startswith("checked:")] == [1]


@pytest.mark.parametrize("known_as", [None, "red", "r"])
def test_a_label_with_an_alias_is_one_label(project, known_as):
    config = CONFIG.replace('value="red"', 'value="red" alias="r"')
    if known_as:
        add(project.http, project.bank, [{"label": known_as, "box": RED_BOX}])
    project.tell(event("CREATED", RED | {"rectanglelabels": ["r"]}, config=config))
    assert project.checked() == {5: [known_as or "red"]}
    assert set(labels(project.predicted(config=config)[0])) == {"r"}


@pytest.mark.parametrize(
    ("later", "now", "expected"),
    [(event("UPDATED", BLUE), annotation(5, BLUE), {5: ["blue"]}), (deleted("annotations", 5), None, {})],
)
@pytest.mark.parametrize("replicas", [1, 2])
def test_a_slow_event_does_not_undo_a_later_one(project, backend, studio, start, replicas, later, now, expected):
    with pytest.raises(httpx.ReadTimeout):
        project.post("webhook", event("CREATED", RED, task=task(1, "slow.png")), timeout=0.5)
    eventually(lambda: studio.asked)
    with ThreadPoolExecutor() as threads:
        if replicas == 1:
            threads.submit(project.tell, later)
            eventually(lambda: backend.metric("vino_in_flight") == 2)
        else:
            other = start(data_dir=backend.log_file.parent, label_studio_url=studio.url, label_studio_token="t")
            studio.annotations[5] = now
            Project(other.http, project.bank).tell(later)
        studio.go_on.set()
    eventually(lambda: not backend.metric("vino_in_flight"))
    assert project.checked() == expected


def test_a_bad_image_costs_only_its_own_prediction(project):
    add(project.http, project.bank)
    first, lost, last = project.predicted([task(1), task(2, "lost.png"), task(3)])
    assert (labels(first), lost, labels(last)) == (["red", "blue", "red"], [], ["red", "blue", "red"])


@pytest.mark.parametrize("count", [150, 200_000])
def test_a_large_selection_is_handed_back_at_once_to_be_asked_for_singly(project, studio, count):
    add(project.http, project.bank)
    assert (project.predicted([TASK] * count), studio.asked) == ([[]], [])


def test_only_the_configured_studios_images_are_fetched_and_only_for_its_user(start, studio):
    server = start(label_studio_url=studio.url, label_studio_token="t", label_studio_user="ann", api_keys="ann:a,bob:b")
    for address in (f"{server.url}/data/upload/1.png", "/api/users/", "/data/upload/../../api/users/", None):
        body = event("CREATED", RED) | {"task": {"data": {"picture": address}}}
        assert server.http.post("/label-studio/x/webhook", json=body, auth=("any", "a")).status_code == 422
    assert server.http.get("/label-studio/x/health", auth=("any", "b")).status_code == 403
    assert studio.asked == []
