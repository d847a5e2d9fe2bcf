/** One item's node in a list. */
export class ListNode<Item> {
  item: Item | undefined;
  previous: ListNode<Item> = this;
  next: ListNode<Item> = this;
}

/**
 * Items that come and go thousands of times a second, oldest first. A `Set` would not do: V8 links each of its discarded
 * tables to the next, so once one has grown old, every item that ever passed through is kept until a full collection.
 */
export class LinkedList<Item> {
  size = 0;
  readonly #ends = new ListNode<Item>();

  get oldest(): Item | undefined {
    return this.#ends.next.item;
  }

  add(item: Item): ListNode<Item> {
    const node = new ListNode<Item>();
    node.item = item;
    node.next = this.#ends;
    node.previous = this.#ends.previous;
    node.previous.next = node;
    this.#ends.previous = node;
    this.size++;
    return node;
  }

  /** False where the node had been given up already. */
  remove(node: ListNode<Item> | undefined): boolean {
    if (node?.item === undefined) return false;
    node.previous.next = node.next;
    node.next.previous = node.previous;
    node.previous = node;
    node.next = node;
    node.item = undefined;
    this.size--;
    return true;
  }

  /** A copy, so that items may leave while it is walked. */
  items(): Item[] {
    const items: Item[] = [];
    for (let node = this.#ends.next; node.item !== undefined; node = node.next) items.push(node.item);
    return items;
  }
}
