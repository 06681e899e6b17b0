import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.pictures import RED_BOX, SCENE

CONFIG = """<View><Image name="photo" value="$picture"/><RectangleLabels name="parts" toName="photo">
<Label value="red"/><Label value="blue"/></RectangleLabels></View>"""
TASK = {"id": 1, "data": {"picture": "/data/upload/1/scene.png"}}
RED = {"x": 6.25, "y": 100 / 6, "width": 25, "height": 100 / 3, "rotation": 0, "rectanglelabels": ["red"]}
BLUE = {"x": 62.5, "y": 25, "width": 25, "height": 50, "rectanglelabels": ["blue"]}


class MockStudio(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Authorization"]))
        self.answer(SCENE)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(json.dumps({"access": "fresh"}).encode())

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def studio():
    with HTTPServer(("127.0.0.1", 0), MockStudio) as mock:
        mock.asked, mock.url = [], f"http://127.0.0.1:{mock.server_port}"
        threading.Thread(target=mock.serve_forever, args=[0.02], daemon=True).start()
        yield mock
        mock.shutdown()


def event(action, *values):
    result = [{"from_name": "parts", "value": value} for value in values]
    return {
        "action": action,
        "project": {"label_config": CONFIG},
        "task": TASK,
        "annotation": {"id": 5, "result": result},
    }


@pytest.mark.parametrize(("token", "sent"), [("legacy", "Token legacy"), ("a.b.c", "Bearer fresh")])
def test_annotations_become_examples_and_predictions_come_back(start, studio, token, sent):
    http = start(label_studio_url=studio.url, label_studio_token=token).http

    def post(route, body):
        return http.post(f"/label-studio/parts/{route}", json=body).raise_for_status().json()

    def predicted():
        return post("predict", {"tasks": [TASK], "label_config": CONFIG})["results"][0]

    empty = post("setup", {"schema": CONFIG})["model_version"]
    assert predicted()["result"] == []
    post("webhook", event("ANNOTATION_CREATED", RED))
    assert http.get("/banks/parts").json()["examples"][0]["box"] == pytest.approx(RED_BOX)
    first = predicted()["result"][0]
    assert (first["from_name"], first["to_name"], first["value"].pop("rectanglelabels")) == ("parts", "photo", ["red"])
    assert first["value"] == pytest.approx(
        {name: RED[name] for name in ("x", "y", "width", "height", "rotation")}, abs=0.5
    )
    post("webhook", event("ANNOTATION_UPDATED", BLUE))
    assert [region["value"]["rectanglelabels"] for region in predicted()["result"]] == [["blue"]]
    assert predicted()["model_version"] != empty
    post("webhook", {"action": "ANNOTATIONS_DELETED", "annotations": [{"id": 5}]})
    assert http.get("/banks/parts").json()["example_count"] == 0
    assert set(studio.asked) == {("/data/upload/1/scene.png", sent)}


def test_only_the_configured_studios_images_are_fetched_and_only_for_its_user(start, studio):
    server = start(label_studio_url=studio.url, label_studio_token="t", label_studio_user="ann", api_keys="ann:a,bob:b")
    for address in (f"{server.url}/data/upload/1.png", "/api/users/", "/data/upload/../../api/users/", None):
        body = event("ANNOTATION_CREATED", RED) | {"task": {"data": {"picture": address}}}
        assert server.http.post("/label-studio/x/webhook", json=body, auth=("any", "a")).status_code == 422
    assert server.http.get("/label-studio/x/health", auth=("any", "b")).status_code == 403
    assert studio.asked == []
