// A user's strongest centers and their neighbours as an SVG, laid out by springs.

const CENTERS = 12, NEIGHBORS = 3, STEPS = 400;
const COLOURS = ["#2f6fb3", "#e8890c", "#2a9d6f", "#c9415b", "#8462c4", "#1b9aaa", "#a6761d", "#d063a8", "#6b8e23", "#5b6c8f"];

function graphOf(centers) {
  const chosen = centers.slice(0, CENTERS);
  const nodes = new Map(chosen.map((center) => [center.item, { ...center, center: true }]));
  for (const center of chosen) {
    const others = center.neighbors.filter((node) => !nodes.has(node.item)).sort((a, b) => b.count - a.count);
    for (const node of others.slice(0, NEIGHBORS)) nodes.set(node.item, { ...node, parent: center.item });
  }
  const edges = chosen.flatMap((center) =>
    center.neighbors
      .filter((node) => node.hops && nodes.has(node.item))
      .map((node) => [nodes.get(center.item), nodes.get(node.item)]));
  return { nodes: [...nodes.values()], edges };
}

// Labels are wide, so distance counts for less sideways. Each neighbour keeps close to the center that brought it.
function layOut(nodes, edges, width, height) {
  nodes.forEach((node, k) => {
    const radius = Math.sqrt((k + 1) / nodes.length) / 2;
    [node.x, node.y] = [width * radius * Math.cos(2.4 * k), height * radius * Math.sin(2.4 * k)];
  });
  for (let step = 0; step < STEPS; step++) {
    const heat = 1 - step / STEPS;
    for (const [a, b] of edges) {
      const pull = heat * (b.parent === a.item ? 0.04 : 0.001), dx = b.x - a.x, dy = b.y - a.y;
      [a.x, a.y, b.x, b.y] = [a.x + pull * dx, a.y + pull * dy, b.x - pull * dx, b.y - pull * dy];
    }
    for (const a of nodes) {
      for (const b of nodes) {
        const dx = (a.x - b.x) / 2.6, dy = a.y - b.y, distance = Math.hypot(dx, dy) || 1;
        const push = Math.max((a.center && b.center ? 105 : 64) - distance, 0) / distance / 4;
        [a.x, a.y] = [a.x + 2.6 * push * dx, a.y + push * dy];
      }
      a.x = Math.max(88 - width / 2, Math.min(width / 2 - 88, a.x));
      a.y = Math.max(18 - height / 2, Math.min(height / 2 - 34, a.y));
    }
  }
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

export function drawGraph(svg, centers, choose) {
  const { nodes, edges } = graphOf(centers), [width, height] = [760, 580];
  const categories = [...new Set(nodes.map((node) => node.category))];
  layOut(nodes, edges, width, height);
  const drawn = nodes.reverse().map((node) => {
    const name = node.title ?? node.item, radius = (node.center ? 8 : 3) + Math.min(Math.log2(node.count), 6);
    const fill = COLOURS[categories.indexOf(node.category) % COLOURS.length];
    const group = shape("g", { class: node.center ? "center" : "", transform: `translate(${node.x} ${node.y})` },
      shape("title", {}, [name, node.category, `chosen ${node.count} time(s)`].filter(Boolean).join("\n")),
      shape("circle", { r: radius, fill, opacity: node.center ? 1 : 0.55 }),
      shape("text", { y: radius + 13 }, name.length > 22 ? `${name.slice(0, 21)}…` : name));
    group.addEventListener("click", () => choose(node.item));
    return group;
  });
  const lines = edges.map(([a, b]) =>
    shape("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y, opacity: b.parent === a.item ? 1 : 0.35 }));
  const empty = shape("text", {}, "No long-term history yet: new events reach the graph at the next build.");
  svg.setAttribute("viewBox", `${-width / 2} ${-height / 2} ${width} ${height}`);
  svg.replaceChildren(...lines, ...(drawn.length ? drawn : [empty]));
}
