// Scrolls a list of steps until the open one shows, with a whole row at the top. Its foot fades if more is below.
function showOpenStep(root) {
  const open = root.querySelector(".steps > .current"), list = open?.parentElement
  if (!open) return
  const least = open.offsetTop + open.offsetHeight - list.clientHeight
  const top = [...list.children].find((row) => row === open || row.offsetTop >= least).offsetTop
  const short = top + list.clientHeight - list.scrollHeight
  if (top && short > 0) list.lastElementChild.style.marginBottom = `${short}px`
  list.scrollTop = top
  list.onscroll = () => {
    const last = list.lastElementChild, end = list.scrollTop + list.clientHeight + 1
    const row = open.offsetTop + open.offsetHeight
    const hidden = last.offsetTop + last.offsetHeight > end
    list.style.setProperty("--fade", `${hidden ? Math.min(row > end ? 24 : end - row, 24) : 0}px`)
  }
  list.onscroll()
}
