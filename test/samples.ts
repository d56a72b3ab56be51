/** Text of the kinds whose tokens differ most, made from a seed. Each takes about `chars` characters. */

function random(seed) {
  let state = seed;
  return (below) => {
    state = (state * 48271) % 2147483647;
    return state % below;
  };
}

const WORDS = "orders users login search cart billing report images static admin".split(" ");
const CHINESE = [
  "部署之前请先确认所有测试都已经通过。",
  "这个接口在高峰时段的响应时间明显变长，我们怀疑是缓存失效导致的。",
  "他把窗户推开，外面的雨已经停了，街上还没有什么人。",
  "如果配置文件不存在，程序会使用默认值并且记录一条警告。",
  "会议决定下个月开始迁移数据库，由小王负责制定回滚方案。",
];

const LINES = {
  csv: (next) => [next(9999), next(99999), `${next(999)}.${next(99)}`, `2026-0${1 + next(9)}-1${next(9)}`].join(","),
  log: (next) =>
    `10.${next(255)}.${next(255)}.${next(255)} - - [04/Jan/2027:1${next(9)}:${10 + next(49)}:${10 + next(49)} +0000] "GET /${WORDS[next(10)]}/${next(9999)} HTTP/1.1" 200 ${next(9999)}`,
  base64: (next) => Buffer.from(Array.from({ length: 57 }, () => next(256))).toString("base64"),
  chinese: (next) => CHINESE[next(5)] + CHINESE[next(5)],
};

export function sample(kind, chars, seed = 7) {
  const next = random(seed);
  let text = "";
  while (text.length < chars) text += `${LINES[kind](next)}\n`;
  return text;
}
