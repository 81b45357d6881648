/* A camera is { x, y, scale }: the point of the layout that is in the middle of the canvas, and pixels to a unit. */

const MARGIN = 28;
const UPRIGHT_ROOM = 82; // for a title that is written upwards
const LEAST_ZOOM = 1e-3;
const MOST_ZOOM = 3.5;
const LEGIBLE_ZOOM = 0.6;

function cameraOn(box, canvas, most = 1.5) {
  const below = box.hasNarrowCards ? UPRIGHT_ROOM + 6 : MARGIN;
  const scale = Math.max(
    LEAST_ZOOM,
    Math.min((canvas.clientWidth - 2 * MARGIN) / box.width, (canvas.clientHeight - MARGIN - below) / box.height, most),
  );
  return { x: centreOf(box).x, y: centreOf(box).y + (below - MARGIN) / 2 / scale, scale };
}

const currentCamera = (layout, canvas) => view.camera || cameraOn(layout, canvas);

/* The point of the layout at a pixel of the canvas. */
function pointAt({ x, y, scale }, canvas, left, top) {
  return { x: x + (left - canvas.clientWidth / 2) / scale, y: y + (top - canvas.clientHeight / 2) / scale };
}

const panned = ({ x, y, scale }, right, down) => ({ x: x + right / scale, y: y + down / scale, scale });

/* `about` stays where it is. */
function zoomed(layout, canvas, factor, about) {
  const camera = currentCamera(layout, canvas);
  const { x, y } = about || camera;
  const scale = Math.min(Math.max(camera.scale * factor, cameraOn(layout, canvas, 1).scale / 2), MOST_ZOOM);
  return { x: x - ((x - camera.x) * camera.scale) / scale, y: y - ((y - camera.y) * camera.scale) / scale, scale };
}

function isInSight(camera, canvas, box) {
  return (
    Math.abs(centreOf(box).x - camera.x) * camera.scale < canvas.clientWidth / 2 - MARGIN &&
    Math.abs(centreOf(box).y - camera.y) * camera.scale < canvas.clientHeight / 2 - MARGIN
  );
}

/* Shows a spot, with the far end of its cable, close enough to read where that is possible. It moves only if it must. */
function cameraFor({ node, port }, layout, canvas) {
  const ports = port ? [port] : node.x === undefined ? node.ports : [];
  const boxes = [...ports.flatMap(each => [each, farEnd(each) || each]).map(boxOf), ...boxesOf(node)].filter(Boolean);
  const camera = currentCamera(layout, canvas);
  if (!boxes.length || (camera.scale > LEGIBLE_ZOOM && boxes.every(box => isInSight(camera, canvas, box))))
    return view.camera;
  const x = Math.min(...boxes.map(box => box.x)) - 120;
  const y = Math.min(...boxes.map(box => box.y)) - 80;
  const close = cameraOn(
    {
      x,
      y,
      width: Math.max(...boxes.map(box => box.x + box.width)) + 120 - x,
      height: Math.max(...boxes.map(box => box.y + box.height)) + 80 - y,
    },
    canvas,
    1.2,
  );
  return close.scale > cameraOn(layout, canvas).scale ? close : null;
}
