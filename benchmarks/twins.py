"""PyTorch twins of the timed networks, built from wqjax's own weights, and with its shortcuts."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_steps import Job

from wqjax.models.heads import GUIDE_GAIN, KNOTS

Weights = dict[str, np.ndarray]
# Every array has the tasks first, and the examples last but one.
Batch = dict[str, Tensor]


def under(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(f"{prefix}/"): array for name, array in weights.items() if name.startswith(f"{prefix}/")}


def numbered(weights: Weights, prefix: str) -> list[Weights]:
    count = len({name.split("/")[0] for name in under(weights, prefix)})
    return [under(weights, f"{prefix}/{number}") for number in range(count)]


def product(inputs: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """Every task's layer in one matmul. Inputs are (task, ..., feature), and tied tasks have one kernel."""
    rows = inputs.flatten(1, -2)
    if len(kernel) < len(rows):
        outputs = rows @ kernel[0] if bias is None else (rows @ kernel[0]).add_(bias)
    else:
        outputs = torch.bmm(rows, kernel) if bias is None else torch.baddbmm(bias, rows, kernel)
    return outputs.view(*inputs.shape[:-1], -1)


class Dense(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.kernel = nn.Parameter(torch.tensor(weights["kernel"]))
        self.bias = nn.Parameter(torch.tensor(weights["bias"]).unsqueeze(1))

    def forward(self, inputs: Tensor) -> Tensor:
        return product(inputs, self.kernel, self.bias)


def mlp(weights: Weights) -> nn.Module:
    return nn.Sequential(*(part for each in numbered(weights, "layers") for part in (Dense(each), nn.ReLU(True))))


class GatedHidden(nn.Module):
    def __init__(self, weights: Weights, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.own, self.shared = mlp(under(weights, "own")), mlp(under(weights, "shared"))
        self.on_own, self.on_shared, self.bias = (
            nn.Parameter(torch.tensor(weights[name]).unsqueeze(1))
            for name in ("gate_on_own", "gate_on_shared", "gate_bias")
        )

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(1, -2)
        own, shared = self.own(rows), self.shared(self.dropout(rows.transpose(0, 1).flatten(1)[None]))
        gate = torch.sigmoid(
            torch.baddbmm(self.bias, own, self.on_own.mT) + (self.on_shared[:, 0] @ shared[0].T)[..., None]
        )
        return torch.lerp(shared, own, gate).view(*inputs.shape[:-1], -1)


class Recurrent(nn.Module):
    """A native LSTM or GRU for each task. Inputs are (task, time, batch, feature)."""

    def __init__(self, weights: Weights, kind: str, dropout: float) -> None:
        super().__init__()
        layers, self.dropout = numbered(weights, "layers"), nn.Dropout(dropout)
        tasks, inputs, _ = layers[0]["projection/kernel"].shape
        width, native = layers[0]["recurrent"].shape[1], {"lstm": nn.LSTM, "gru": nn.GRU}[kind]
        self.cells = nn.ModuleList(native(inputs, width, len(layers), dropout=dropout) for _ in range(tasks))
        for task, cell in enumerate(self.cells):
            state = {}
            for number, layer in enumerate(layers):
                hidden_bias = np.zeros_like(layer["projection/bias"][task])
                if kind == "gru":
                    hidden_bias[2 * width :] = layer["candidate_bias"][task, 0]
                state |= {
                    f"weight_ih_l{number}": layer["projection/kernel"][task].T,
                    f"weight_hh_l{number}": layer["recurrent"][task].T,
                    f"bias_ih_l{number}": layer["projection/bias"][task],
                    f"bias_hh_l{number}": hidden_bias,
                }
            cell.load_state_dict({name: torch.tensor(array) for name, array in state.items()})

    def forward(self, inputs: Tensor) -> Tensor:
        return self.dropout(torch.stack([cell(x)[0][-1] for cell, x in zip(self.cells, inputs, strict=True)]))


class WrittenOut(nn.Module):
    """The same cells for all tasks at once, from operations that `vmap` and `torch.compile` can enter."""

    def __init__(self, weights: Weights, kind: str, dropout: float) -> None:
        super().__init__()
        layers, self.kind, self.dropout = numbered(weights, "layers"), kind, nn.Dropout(dropout)
        self.projections = nn.ModuleList(Dense(under(layer, "projection")) for layer in layers)
        self.kernels, self.biases = (
            nn.ParameterList(torch.tensor(layer[name]) for layer in layers if name in layer)
            for name in ("recurrent", "candidate_bias")
        )

    def forward(self, inputs: Tensor) -> Tensor:
        for number, (projection, kernel) in enumerate(zip(self.projections, self.kernels, strict=True)):
            memory, outputs = inputs.new_zeros(len(kernel), inputs.shape[2], kernel.shape[1]), []
            for given in projection(self.dropout(inputs) if number else inputs).unbind(1):
                if self.kind == "lstm":
                    logits = (torch.baddbmm(given, outputs[-1], kernel) if outputs else given).chunk(4, -1)
                else:
                    (reset, update, candidate), bias = given.chunk(3, -1), self.biases[number]
                    recalled = (memory @ kernel).chunk(3, -1) if outputs else (0, 0, 0)
                    logits = reset + recalled[0], update + recalled[1], candidate, bias + recalled[2]
                hidden, memory = self.cell(logits, memory)
                outputs.append(hidden)
            if number < len(self.kernels) - 1:
                inputs = torch.stack(outputs, 1)
        return self.dropout(hidden)

    def cell(self, logits: tuple[Tensor, ...], memory: Tensor) -> tuple[Tensor, Tensor]:
        if self.kind == "lstm":
            admit, keep, candidate, emit = logits
            memory = keep.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
            return emit.sigmoid() * memory.tanh(), memory
        reset, update, given, recalled = logits
        return (torch.lerp((given + reset.sigmoid() * recalled).tanh(), memory, update.sigmoid()),) * 2


class Wavefront(WrittenOut):
    """All layers in one matmul, each a step behind the one below it. The inputs are no wider than a layer."""

    def forward(self, inputs: Tensor) -> Tensor:
        depth, (tasks, width, _) = len(self.kernels), self.kernels[0].shape
        kernel, bias = (torch.cat(parts) for parts in zip(*map(self.merged, range(depth)), strict=True))
        sequence = functional.pad(inputs, (0, width - inputs.shape[-1], 0, 0, 0, depth - 1))
        hidden = memory = inputs.new_zeros(depth * tasks, inputs.shape[2], width)
        for tick, given in enumerate(sequence.unbind(1)):
            operand = torch.cat([torch.cat([given, self.dropout(hidden[:-tasks])]), hidden], -1)
            begun = torch.arange(len(bias), device=bias.device)[:, None, None] < (tick + 1) * tasks
            logits = torch.baddbmm(bias * begun if tick < depth - 1 else bias, operand, kernel)
            hidden, memory = self.cell(logits.chunk(4, -1), memory)
        return self.dropout(hidden[-tasks:])

    def merged(self, number: int) -> tuple[Tensor, Tensor]:
        dense, own = self.projections[number], self.kernels[number]
        width, bias = own.shape[1], dense.bias
        if self.kind == "gru":
            own = torch.cat([own[..., :-width], torch.zeros_like(own[..., :width]), own[..., -width:]], -1)
            bias = torch.cat([bias, self.biases[number]], -1)
        below = functional.pad(dense.kernel, (0, 4 * width - dense.kernel.shape[2], 0, width - dense.kernel.shape[1]))
        return torch.cat([below, own], 1), bias


class Convolutional(nn.Module):
    """The native convolution, channels last, for each task."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        layers = [under(each, "dense") for each in numbered(weights, "layers")]
        self.kernels, self.biases = nn.ParameterList(), nn.ParameterList()
        self.depth = len(layers)
        for task in range(len(layers[0]["bias"])):
            for layer in layers:
                kernel = torch.tensor(layer["kernel"][task]).unflatten(0, (3, -1)).permute(2, 1, 0)[..., None]
                self.kernels.append(kernel.contiguous(memory_format=torch.channels_last))
                self.biases.append(torch.tensor(layer["bias"][task]))

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = []
        for task, sequence in enumerate(inputs):
            image = sequence[None].permute(0, 3, 1, 2)
            for number in range(task * self.depth, (task + 1) * self.depth):
                image = functional.conv2d(image, self.kernels[number], self.biases[number], padding=(2, 0))
                image = image[:, :, : len(sequence)].relu()
            outputs.append((image[0, :, -1] + image[0].mean(dim=1)).T)
        return torch.stack(outputs)


class ShiftedSum(nn.Module):
    """The same convolution as wqjax has it: one matmul for all tasks, and a shifted sum of its results."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(under(each, "dense")) for each in numbered(weights, "layers"))

    def forward(self, inputs: Tensor) -> Tensor:
        for layer in self.layers:
            first, second, third = product(inputs, torch.cat(layer.kernel.chunk(3, 1), -1)).chunk(3, -1)
            earlier = functional.pad(first[:, :-2], (0, 0, 0, 0, 2, 0)) + functional.pad(
                second[:, :-1], (0, 0, 0, 0, 1, 0)
            )
            inputs = (earlier + third + layer.bias[:, None]).relu()
        return inputs[:, -1] + inputs.mean(dim=1)


class Attention(nn.Module):
    """With the native kernel, and with wqjax's shortcuts: no keys, and a single query in the last layer."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.embedding, self.output = Dense(under(weights, "embedding")), mlp(under(weights, "output"))
        self.positions = nn.Parameter(torch.tensor(weights["positions"]))
        self.layers = nn.ModuleList(
            nn.ModuleList(Dense(under(layer, part)) for part in ("query", "key", "value"))
            for layer in numbered(weights, "layers")
        )

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.embedding(inputs) + self.positions
        for query, key, value in self.layers[:-1]:
            probes = product(hidden, query.kernel @ key.kernel.mT, query.bias @ key.kernel.mT)
            projected = [part.transpose(1, 2) for part in (probes, hidden, value(hidden))]
            hidden = hidden + functional.scaled_dot_product_attention(*projected).transpose(1, 2)
        (query, key, value), last = self.layers[-1], hidden[:, -1]
        probe = query(last) @ key.kernel.mT / last.shape[-1] ** 0.5
        attention = (hidden * probe[:, None]).sum(-1, keepdim=True).softmax(dim=1)
        return self.output(last + value((attention * hidden).sum(dim=1)))


class DirectLoss(nn.Module):
    """One dense layer, and its weighted squared errors."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.dense = Dense(under(weights, "dense"))

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        return ((self.dense(features) - batch["targets"][:, 0]).square() * batch["weights"][:, 0]).sum()


class LeadLoss(nn.Module):
    """The default's head, which weighs guides at each lead, and the pinball loss of its quantiles."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.from_tower = Dense(under(weights, "from_tower"))
        self.from_lead, self.to_outputs = (nn.Parameter(torch.tensor(weights[n])) for n in ("from_lead", "to_outputs"))
        # A matrix adds the gaps up, outwards from the median.
        side = len(KNOTS) // 2
        unit_gaps = np.diff(np.log(KNOTS / (1 - KNOTS))[side:]) / np.log(4)
        sums, to_knots = np.triu(np.ones((side, side))) * unit_gaps[:, None], np.zeros((2 * side, len(KNOTS)), "f")
        to_knots[:side, :side], to_knots[side:, side + 1 :] = -sums[:, ::-1], sums
        self.to_knots, self.levels = nn.Buffer(torch.tensor(to_knots)), nn.Buffer(torch.tensor(KNOTS))

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        hidden, outputs = self.from_tower(features)[:, None].split(list(self.to_outputs.shape[1:]), -1)
        outputs = outputs + product((hidden + product(batch["at_lead"], self.from_lead)).relu(), self.to_outputs)
        free, gaps, shares = outputs.tensor_split([1, len(self.levels)], -1)
        median = free + GUIDE_GAIN * (shares * batch["guides"]).sum(-1, keepdim=True)
        misses = batch["targets"] - median - (gaps + batch["growth"]).clamp(-8, 5).exp() @ self.to_knots
        pinball = torch.maximum(misses * self.levels, misses * (self.levels - 1))
        return (pinball * batch["weights"]).sum() / len(self.levels)


class Twin(nn.Module):
    """From a batch to its summed loss. The `style` of a tower is native, written out or wavefront."""

    def __init__(self, job: Job, style: str) -> None:
        super().__init__()
        weights, kind, self.groups = job.weights, job.kind, [list(group) for group in job.groups]
        sharing = under(weights, "sharing/flat" if kind == "mlp" else "sharing/steps")
        self.sharing = GatedHidden(sharing, job.training.dropout) if sharing else nn.Identity()
        recurrent = {"native": Recurrent, "written out": WrittenOut, "wavefront": Wavefront}[style]
        build = {
            "mlp": lambda tower: nn.Sequential(*map(mlp, numbered(tower, "layers"))),
            "cnn": Convolutional if style == "native" else ShiftedSum,
            "attention": Attention,
        }.get(kind, lambda tower: recurrent(tower, kind, job.training.dropout))
        self.towers = nn.ModuleList(map(build, numbered(weights, "towers")))
        self.order, head = np.argsort(np.concatenate(job.groups)).tolist(), under(weights, "head")
        self.loss = LeadLoss(head) if "from_lead" in head else DirectLoss(head)

    def forward(self, batch: Batch) -> Tensor:
        shared = self.sharing(batch["inputs"])
        if len(self.towers) == 1:
            return self.loss(self.towers[0](shared), batch)
        tasks = shared.unbind()
        parts = [
            tower(torch.stack([tasks[t] for t in group])) for tower, group in zip(self.towers, self.groups, strict=True)
        ]
        outputs = [task for part in parts for task in part.unbind()]
        return self.loss(torch.stack([outputs[place] for place in self.order]), batch)
