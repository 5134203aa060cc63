const cases = [...document.querySelectorAll("template.case")]
const main = document.querySelector("main")
const byId = (id) => document.getElementById(id)
let shown = 0, step = 0, truth = false, map, usualBox, lastBox

const views = () => main.querySelectorAll(truth ? "template.with-truth" : "template.without-truth")

function openCase(number, at = 0) {
  if (!cases[number]) return
  ;[shown, truth] = [number, false]
  main.replaceChildren(cases[number].content.cloneNode(true))
  map = main.querySelector(".map svg")
  usualBox = lastBox = map.getAttribute("viewBox")
  letMove(map)
  show(at)
}

function show(wanted) {
  const last = views().length - 1
  step = Math.max(0, Math.min(wanted, last))
  for (const part of views()[step].content.querySelectorAll("[data-slot]"))
    main.querySelector(`[data-slot=${part.dataset.slot}]`).replaceWith(part.cloneNode(true))
  const box = map.querySelector("[data-box]")?.dataset.box ?? usualBox
  if (box !== lastBox) map.setAttribute("viewBox", (lastBox = box))
  byId("step").textContent = `Step ${step + 1} of ${last + 1}`
  byId("case").textContent = `Case ${shown + 1} of ${cases.length}`
  byId("reveal").firstChild.textContent = truth ? "Hide truth " : "Show truth "
  const ends = { back: !(step || truth || shown), next: step === last && truth && !cases[shown + 1], "previous-case": !shown, "next-case": !cases[shown + 1] }
  for (const id in ends) byId(id).disabled = ends[id]
  showOpenStep(main)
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

function flip() {
  truth = !truth
  show(step)
}

// Next runs through the steps, the reveal and the next case. Back hides the truth before anything else.
const atLastStep = () => step === views().length - 1
const actions = {
  back: [["arrowleft", "pageup"], () => truth ? flip() : step ? show(step - 1) : openCase(shown - 1, Infinity)],
  next: [["arrowright", "pagedown", " "], () => !atLastStep() ? show(step + 1) : truth ? openCase(shown + 1) : flip()],
  "previous-case": [["arrowup"], () => openCase(shown - 1)],
  "next-case": [["arrowdown"], () => openCase(shown + 1)],
  reveal: [["t"], flip],
}
for (const [id, [keys, act]] of Object.entries(actions)) {
  byId(id).onclick = act
  addEventListener("keydown", (event) => {
    const plain = !(event.ctrlKey || event.metaKey || event.altKey)
    if (plain && keys.includes(event.key.toLowerCase()) && byId(id).offsetParent) {
      event.preventDefault()
      document.activeElement.blur() // or Space would also press the button that was clicked last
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
