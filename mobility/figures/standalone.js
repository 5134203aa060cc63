const cases = [...document.querySelectorAll("template.case")]
const main = document.querySelector("main")
const byId = (id) => document.getElementById(id)
let shown = 0, step = 0, truth = false, map

const views = () => main.querySelectorAll(truth ? "template.revealed" : "template.concealed")

function openCase(number) {
  if (!cases[number]) return
  ;[shown, truth] = [number, false]
  main.replaceChildren(cases[number].content.cloneNode(true))
  map = main.querySelector(".map svg")
  letMove(map)
  show(0)
}

function show(wanted) {
  const last = views().length - 1
  step = Math.max(0, Math.min(wanted, last))
  for (const part of views()[step].content.querySelectorAll("[data-slot]"))
    main.querySelector(`[data-slot=${part.dataset.slot}]`).replaceWith(part.cloneNode(true))
  main.className = truth ? "revealed" : ""
  byId("step").textContent = `Step ${step + 1} of ${last + 1}`
  byId("case").textContent = `Case ${shown + 1} of ${cases.length}`
  byId("reveal").firstChild.textContent = truth ? "Hide truth " : "Show truth "
  const ends = { back: !step, next: step === last, "previous-case": !shown, "next-case": !cases[shown + 1] }
  for (const id in ends) byId(id).disabled = ends[id]
  const side = main.querySelector(".side"), open = side.querySelector(".current")
  if (open) side.scrollTop = open.offsetTop + Math.min(0, open.offsetHeight - side.clientHeight)
  rescale()
}

function rescale() {
  const pixels = map.getScreenCTM().a, bar = main.querySelector(".scale")
  const perKm = pixels * bar.dataset.perKm, power = 10 ** Math.floor(Math.log10(130 / perKm))
  const km = [5, 2, 1].map((round) => round * power).find((length) => length * perKm <= 130) ?? power
  map.style.setProperty("--pin", 1 / pixels)
  bar.style.width = `${km * perKm}px`
  bar.textContent = km < 1 ? `${Math.round(km * 1000)} m` : `${km} km`
}

function letMove(svg) {
  const box = svg.viewBox.baseVal
  svg.onwheel = (event) => {
    event.preventDefault()
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse())
    const by = Math.max(20, Math.min(box.width * 1.002 ** event.deltaY, 80000)) / box.width
    const [x, y] = [at.x + (box.x - at.x) * by, at.y + (box.y - at.y) * by]
    Object.assign(box, { x, y, width: box.width * by, height: box.height * by })
    rescale()
  }
  svg.onpointermove = (event) => {
    if (event.buttons !== 1) return
    const pixels = svg.getScreenCTM().a
    box.x -= event.movementX / pixels
    box.y -= event.movementY / pixels
  }
}

const actions = {
  back: ["ArrowLeft", () => show(step - 1)],
  next: ["ArrowRight", () => show(step + 1)],
  "previous-case": ["ArrowUp", () => openCase(shown - 1)],
  "next-case": ["ArrowDown", () => openCase(shown + 1)],
  reveal: ["t", () => { truth = !truth; show(step) }],
}
for (const [id, [key, act]] of Object.entries(actions)) {
  byId(id).onclick = act
  addEventListener("keydown", (event) => {
    const plain = !(event.ctrlKey || event.metaKey || event.altKey)
    if (plain && event.key.toLowerCase() === key.toLowerCase() && byId(id).offsetParent) {
      event.preventDefault()
      act()
    }
  })
}
main.onclick = (event) => {
  const clicked = event.target.closest("[data-step]")
  if (clicked) show(Number(clicked.dataset.step))
}
addEventListener("resize", rescale)
openCase(0)
