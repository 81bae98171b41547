// A ZIP file whose members are stored as they are.
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => Array.from({ length: 8 }).reduce((crc) => (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0), byte));

function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[at]) & 255];
  return ~crc >>> 0;
}

// Little-endian halves: a field of four bytes is given by `long`.
const shorts = (...values) => Uint8Array.from(values.flat().flatMap((value) => [value & 255, value >>> 8]));
const long = (value) => [value & 0xffff, value >>> 16];

function zip(members) {
  const files = [], directory = [];
  let offset = 0, directorySize = 0;
  for (const member of members) {
    const [name, content] = member.map((text) => new TextEncoder().encode(text));
    const fields = [20, 0, 0, 0, 33, ...long(crc32(content)), ...long(content.length), ...long(content.length), name.length, 0]; // 33 is 1980-01-01
    files.push(shorts(long(0x04034b50), fields), name, content);
    directory.push(shorts(long(0x02014b50), 20, fields, 0, 0, 0, long(0), long(offset)), name);
    offset += 30 + name.length + content.length;
    directorySize += 46 + name.length;
  }
  return new Blob([...files, ...directory, shorts(long(0x06054b50), 0, 0, members.length, members.length, long(directorySize), long(offset), 0)]);
}
